package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"
)

// usage is that of the whole process: the daemon, the stand-in kubelet and the test.
type usage struct {
	goroutines, files, watches, sockets int
	heapKiB                             uint64
}

const usageHeading = "goroutines  files  watches  sockets  heap KiB"

func (u usage) String() string {
	return fmt.Sprintf("%10d %6d %8d %8d %9d", u.goroutines, u.files, u.watches, u.sockets, u.heapKiB)
}

// within allows for calls that are under way, and for buffers that have grown to their working size.
func (u usage) within(first usage) bool {
	return u.goroutines <= first.goroutines+2 && u.files <= first.files+2 && u.watches <= first.watches &&
		u.sockets <= first.sockets && u.heapKiB <= first.heapKiB+1024
}

// warmUp runs a pod and a claim. The libraries build a cache for each type that they encode, which would look like a leak.
func (w *world) warmUp() {
	w.awaitTruth()
	w.admitOnCard("default", 1)
	w.prepareClaimFor(odd, w.API.Devices(draPool(odd))[0])
}

// restingUsage goes back to the state of the start, so that readings compare.
func (w *world) restingUsage() usage {
	w.settle()
	for len(w.instances) > 1 {
		w.stopInstance(1)
	}
	w.endAllPods()
	w.events.reset()
	for _, c := range w.cards {
		if !w.isPlugged(c) {
			w.plug(c)
		}
	}
	w.configure(restingConfig())
	w.settle()
	if left := w.glob(claimSpecs); len(left) > 0 {
		w.t.Errorf("claims have left %v", left)
	}
	// A reading counts once it has stood for a second.
	last, since := measure(w), time.Now()
	_ = w.Kubelet.Await(time.Minute, func() bool {
		now := measure(w)
		if !now.within(last) || !last.within(now) {
			last, since = now, time.Now()
		}
		return time.Since(since) > time.Second
	})
	return last
}

func (w *world) expectUsageWithin(first usage) {
	var now usage
	err := w.Kubelet.Await(time.Minute, func() bool {
		now = measure(w)
		return now.within(first)
	})
	if err != nil {
		_ = pprof.Lookup("goroutine").WriteTo(w.t.Output(), 1) // only a help for the reader
		w.t.Fatalf("usage has grown from %v to %v", first, now)
	}
}

func measure(w *world) usage {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the buffer pools
	runtime.ReadMemStats(&memory)
	files, _ := filepath.Glob("/proc/self/fdinfo/*")
	u := usage{goroutines: runtime.NumGoroutine(), files: len(files), sockets: len(w.sockets()), heapKiB: memory.HeapAlloc >> 10}
	for _, file := range files {
		info, _ := os.ReadFile(file) // it may have been closed since
		u.watches += strings.Count(string(info), "inotify wd:")
	}
	return u
}
