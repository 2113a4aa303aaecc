package persistence

import (
	"os"
	"syscall"
	"time"
)

// timeSlice is how long a snapshot runs before it lets clients run. The scheduler
// would wait twenty times as long, and might stop it under a lock.
const timeSlice = 500 * time.Microsecond

// yielder gives way to the clients whose requests have arrived.
//
// runtime.Gosched would not: while any goroutine is ready to run, the scheduler
// looks at sockets only every 10 ms or more. So this waits for a pipe, which is
// ready at once but noticed only together with the sockets.
type yielder struct {
	in, out *os.File
	raw     syscall.RawConn
	last    time.Time
}

func newYielder() (y *yielder, err error) {
	y = &yielder{last: time.Now()}
	if y.in, y.out, err = os.Pipe(); err == nil {
		y.raw, err = y.in.SyscallConn()
	}
	return y, err
}

// yield does nothing until the time slice is used up.
func (y *yielder) yield() {
	if time.Since(y.last) < timeSlice {
		return
	}
	var token [1]byte
	sent := false
	_ = y.raw.Read(func(uintptr) (done bool) {
		if sent {
			return true
		}
		_, err := y.out.Write(token[:])
		sent = err == nil
		return !sent
	})
	if sent {
		_, _ = y.in.Read(token[:])
	}
	y.last = time.Now()
}

func (y *yielder) close() {
	y.in.Close()
	y.out.Close()
}
