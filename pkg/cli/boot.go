package cli

import (
	"time"

	"golang.org/x/sys/unix"
)

// bootTime returns when this host booted, or zero. It has a monotonic reading, so a step of the clock does not move it.
func bootTime() time.Time {
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		return time.Time{}
	}
	return time.Now().Add(-time.Duration(uptime.Nano()))
}
