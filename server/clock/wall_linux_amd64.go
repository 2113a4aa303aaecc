package clock

import (
	"syscall"
	"time"
)

// Wall implements Clock. Here Gettimeofday stays out of the kernel, and costs
// half of time.Now, which reads two clocks.
func (System) Wall() time.Time {
	var now syscall.Timeval
	_ = syscall.Gettimeofday(&now) // It fails only on a bad address.
	return time.Unix(now.Unix())
}
