package inventory

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestBurstMakesOneScanAndOneMoreOnceSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan struct{})
		began := time.Now()
		scans := make(chan time.Duration, 100)
		go debounce(t.Context(), events, func() { scans <- time.Since(began) })
		for range 10 {
			time.Sleep(time.Millisecond)
			events <- struct{}{}
		}
		lastEvent := time.Since(began)
		time.Sleep(time.Minute)
		want := []time.Duration{lastEvent + burstGap, lastEvent + settleDelay}
		expectEqual(t, "the times of the scans", drain(scans), want)
	})
}

func TestEndlessEventsStillMakeScans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events := make(chan struct{})
		var scans atomic.Int64
		go debounce(t.Context(), events, func() { scans.Add(1) })
		for range 1000 {
			events <- struct{}{}
			time.Sleep(time.Millisecond)
		}
		expectEqual(t, "the scans in a second", scans.Load(), int64(time.Second/burstLimit))
	})
}

// drain returns the values that are waiting in a channel.
func drain[T any](c chan T) []T {
	var all []T
	for len(c) > 0 {
		all = append(all, <-c)
	}
	return all
}
