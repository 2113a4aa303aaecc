//go:build !(linux && amd64)

package clock

import "time"

// Wall implements Clock.
func (System) Wall() time.Time { return time.Now() }
