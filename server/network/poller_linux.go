package network

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller is an edge-triggered epoll: it reports the sockets that have had new input.
//
// A worker must sleep in Go's scheduler and not in epoll_wait, so that its thread stays free.
// So Go watches wakeup, a second epoll that holds only the first. wakeup is disarmed while the
// loop is busy, and input then wakes no thread.
type poller struct {
	sockets, wakeup int
	wakeupFile      *os.File
	wakeupConn      syscall.RawConn
	// armed says that the present wait has armed wakeup.
	armed    bool
	waitFunc func(uintptr) bool
}

// event is one socket that has had input.
type event unix.EpollEvent

func (e *event) fd() int { return int(e.Fd) }

// closed says that the input ends with the end of the connection, which takes a
// read of its own and brings no other event.
func (e *event) closed() bool { return e.Events&^unix.EPOLLIN != 0 }

func newPoller() (_ *poller, err error) {
	p := new(poller)
	if p.sockets, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if p.wakeup, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, errors.Join(err, unix.Close(p.sockets))
	}
	err = errors.Join(unix.SetNonblock(p.wakeup, true), control(p.wakeup, unix.EPOLL_CTL_ADD, p.sockets, unix.EPOLLONESHOT))
	p.wakeupFile, p.waitFunc = os.NewFile(uintptr(p.wakeup), "poller"), p.waitStep
	if err == nil {
		p.wakeupConn, err = p.wakeupFile.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

const inputEvents = unix.EPOLLIN | unix.EPOLLRDHUP | unix.EPOLLET

func (p *poller) add(fd int) error { return control(p.sockets, unix.EPOLL_CTL_ADD, fd, inputEvents) }

func (p *poller) remove(fd int) { _ = control(p.sockets, unix.EPOLL_CTL_DEL, fd, 0) }

// recheck has fd reported again if it has unread input. It does no harm if fd has
// been removed, or has become another socket.
func (p *poller) recheck(fd int) { _ = control(p.sockets, unix.EPOLL_CTL_MOD, fd, inputEvents) }

// poll returns some events in buffer. It never waits.
func (p *poller) poll(buffer []event) []event { return takeEvents(p.sockets, buffer) }

// wait is poll after a pass through Go's own poller. It reports false once stop has
// been called. One goroutine at a time calls it.
func (p *poller) wait(buffer []event, manyClients bool) (_ []event, running bool) {
	if p.armed = false; p.wakeupConn.Read(p.waitFunc) != nil {
		return nil, false
	}
	events := p.poll(buffer)
	if manyClients || len(events) > 1 { // A lone request would only be delayed.
		p.armWakeup(0)
	}
	return events, true
}

// waitStep is called by Read before it sleeps, and again after. It arms wakeup only
// then, because Read begins by forgetting every earlier event.
func (p *poller) waitStep(uintptr) (done bool) {
	if done, p.armed = p.armed, true; !done {
		var stale [1]event
		takeEvents(p.wakeup, stale[:]) // While an old event is queued, input that is already there makes no new one.
		p.armWakeup(unix.EPOLLIN)
	}
	return done
}

func (p *poller) armWakeup(events uint32) {
	_ = control(p.wakeup, unix.EPOLL_CTL_MOD, p.sockets, events|unix.EPOLLONESHOT)
}

// stop ends the present wait and all later ones.
func (p *poller) stop() { _ = p.wakeupFile.SetReadDeadline(pastDeadline) }

func (p *poller) close() {
	p.wakeupFile.Close()
	_ = unix.Close(p.sockets)
}

func control(epoll, operation, fd int, events uint32) error {
	return unix.EpollCtl(epoll, operation, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// sleepBriefly keeps its processor, as the sleep is too short to be worth handing that over.
func sleepBriefly(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
}

// takeEvents never waits, so the scheduler is not told of the call.
func takeEvents(epoll int, buffer []event) []event {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
	if errno != 0 {
		return nil
	}
	return buffer[:n]
}

// peerClosed reports whether the other end has closed or reset a socket, even if
// some of what it sent before that is still unread. It never waits, so the scheduler
// is not told of the call.
func peerClosed(fd int) bool {
	poll, noWait := unix.PollFd{Fd: int32(fd), Events: unix.POLLRDHUP}, unix.Timespec{}
	ready, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return errno == 0 && ready > 0
}
