package inventory

import (
	"context"
	"time"
)

const (
	// A burst of events ends after burstGap without an event, or when it has lasted for burstLimit.
	burstGap   = 15 * time.Millisecond
	burstLimit = 150 * time.Millisecond
	// settleDelay lets sysfs catch up: a port's state follows its link event by about 120 ms.
	settleDelay = 160 * time.Millisecond
)

// debounce calls rescan once for each burst of events, and once more when sysfs has settled.
func debounce(ctx context.Context, events <-chan struct{}, rescan func()) {
	// A timer is nil while it is not running.
	var gap, limit, settled <-chan time.Time
	endBurst := func() {
		gap, limit = nil, nil
		rescan()
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
			gap = time.After(burstGap)
			settled = time.After(settleDelay)
			if limit == nil {
				limit = time.After(burstLimit)
			}
		case <-gap:
			endBurst()
		case <-limit:
			endBurst()
		case <-settled:
			endBurst()
		}
	}
}
