package cli

import (
	"time"

	"golang.org/x/sys/unix"
)

// bootTime returns when this host booted, or zero if that is unknown.
// The result has a monotonic clock reading, so it stays right when someone sets the wall clock.
func bootTime() time.Time {
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime); err != nil {
		return time.Time{}
	}
	return time.Now().Add(-time.Duration(uptime.Nano()))
}
