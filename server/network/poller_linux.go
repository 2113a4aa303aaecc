package network

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// poller tells which sockets have had input since it last told of them.
//
// Go's scheduler must be the one that sleeps, so it watches a bell: a second epoll
// that holds only the first. The bell is turned off while the loop is busy, so
// that input then wakes no thread.
type poller struct {
	sockets, bell int
	bellFile      *os.File
	bellWait      syscall.RawConn
	// set says that the present wait has set the bell.
	set      bool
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
	if p.bell, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, errors.Join(err, unix.Close(p.sockets))
	}
	err = errors.Join(unix.SetNonblock(p.bell, true), control(p.bell, unix.EPOLL_CTL_ADD, p.sockets, unix.EPOLLONESHOT))
	p.bellFile, p.waitFunc = os.NewFile(uintptr(p.bell), "poller"), p.waitStep
	if err == nil {
		p.bellWait, err = p.bellFile.SyscallConn()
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
func (p *poller) wait(buffer []event, crowded bool) (_ []event, goOn bool) {
	if p.set = false; p.bellWait.Read(p.waitFunc) != nil {
		return nil, false
	}
	events := p.poll(buffer)
	if crowded || len(events) > 1 { // A lone request would only be delayed.
		p.setBell(0)
	}
	return events, true
}

// waitStep sets the bell only now, as Read has just forgotten all earlier rings.
func (p *poller) waitStep(uintptr) (done bool) {
	if done, p.set = p.set, true; !done {
		var ring [1]event
		takeEvents(p.bell, ring[:]) // While an old ring is queued, input that is already there makes no new one.
		p.setBell(unix.EPOLLIN)
	}
	return done
}

func (p *poller) setBell(events uint32) {
	_ = control(p.bell, unix.EPOLL_CTL_MOD, p.sockets, events|unix.EPOLLONESHOT)
}

// stop ends the present wait and all later ones.
func (p *poller) stop() { _ = p.bellFile.SetReadDeadline(longAgo) }

func (p *poller) close() {
	p.bellFile.Close()
	_ = unix.Close(p.sockets)
}

func control(epoll, operation, fd int, events uint32) error {
	return unix.EpollCtl(epoll, operation, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// nap keeps its processor, as it is too short to be worth handing over.
func nap(d time.Duration) {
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
