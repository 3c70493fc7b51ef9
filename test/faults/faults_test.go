// Package faults throws random faults at the daemon. Whenever things settle, it checks that capacity is true, that
// the right containers may start, and that their CDI names work. It also checks the Events on pods, and that nothing leaks.
package faults

import (
	"flag"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const usualCount = 200

var (
	count = flag.Int("faults", usualCount, "how many faults to inject")
	seed  = flag.Uint64("seed", 1, "the seed of their order")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *writeTo != "" {
		writeForever(*writeTo)
	}
	goleak.VerifyTestMain(m)
}

func TestFaults(t *testing.T) {
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)))
	var recent []string
	defer func() {
		if t.Failed() {
			t.Logf("Repeat with -seed %d. The last faults: %s", *seed, strings.Join(recent, ", "))
		}
	}()
	var allocator sync.WaitGroup
	done := make(chan struct{})
	allocator.Go(func() { w.keepAllocating(done) })
	defer allocator.Wait()
	defer close(done)

	const readings = 10
	w.warmUp()
	first := w.restingUsage()
	t.Logf("%6s %s", "faults", usageHeading)
	t.Logf("%6d %v", 0, first)
	deck := weighted(faults)
	for n := 1; n <= *count; n++ {
		f := pick(w, deck)
		recent = append(recent[max(0, len(recent)-40):], f.name)
		f.inject(w)
		time.Sleep(time.Duration(w.random.IntN(20)) * time.Millisecond) // to land in every phase of a recovery
		if w.oneIn(12) {
			recent = append(recent, "(settle)")
			w.settle()
		}
		if n == *count || n%max(*count/readings, usualCount) == 0 {
			t.Logf("%6d %v", n, w.restingUsage())
			w.expectUsageWithin(first)
		}
	}
	if *count > usualCount { // the product's limits and delays make each of these take up to a minute
		w.expectEventAboutDeadLink()
		w.expectNoLeftovers()
		w.expectSoundNode()
	}
	t.Logf("checked: %d allocations, %+v", w.allocations.Load(), w.checked)
	if w.allocations.Load() == 0 {
		t.Error("no allocation succeeded")
	}
}
