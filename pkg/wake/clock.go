package wake

import (
	"context"
	"time"
)

// Tick is the shortest time between two polls of an idle plugin.
const Tick = 2 * time.Second

// Until returns the time to the next multiple of interval on the clock. Pollers
// that use it wake together, which costs less CPU than waking one by one.
func Until(interval time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(interval).Add(interval).Sub(now)
}

// Sleep waits for the time given, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
