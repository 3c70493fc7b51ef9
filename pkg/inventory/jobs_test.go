package inventory

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// These tests run on the clock of synctest, so the times in them are exact.

func TestStuckJobsDelayTheOthersOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		lateEnd := wake.NewSignal()
		began := time.Now()
		var quickRanAt atomic.Int64
		jobs := slices.Repeat([]func(){func() { <-release }}, 7)
		jobs = append(jobs, nil, func() { quickRanAt.Store(int64(time.Since(began))) })

		runJobs(t.Context(), jobs, usualPatience, lateEnd)
		// The workers double three times, from one to eight. One more tick sees that the quick job has ended.
		expectEqual(t, "the wait of the quick job", time.Duration(quickRanAt.Load()), 3*stallTime)
		expectEqual(t, "the wait of the caller", time.Since(began), 4*stallTime+usualPatience)
		expectEqual(t, "a late end before the release", takeSignal(lateEnd), false)

		close(release)
		synctest.Wait()
		expectEqual(t, "a late end after the release", takeSignal(lateEnd), true)
	})
}

func TestALongQueueGetsOneWorkerForEachCPU(t *testing.T) {
	const cpus = 3
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cpus))
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var running, mostRunning, ended int
		job := func() {
			mu.Lock()
			running++
			mostRunning = max(mostRunning, running)
			mu.Unlock()
			time.Sleep(stallTime / 4)
			mu.Lock()
			running--
			ended++
			mu.Unlock()
		}
		runJobs(t.Context(), slices.Repeat([]func(){job}, 200), stallTime, wake.NewSignal())
		expectEqual(t, "the jobs that ended", ended, 200)
		expectEqual(t, "the most jobs at one time", mostRunning, cpus)
	})
}

func TestRunJobsDoesNotWaitWithoutJobsOrAfterItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		runJobs(t.Context(), []func(){nil}, time.Hour, wake.NewSignal())
		ctx, cancel := context.WithCancel(t.Context())
		cancelAndBlock := func() {
			cancel()
			<-t.Context().Done()
		}
		runJobs(ctx, []func(){cancelAndBlock}, time.Hour, wake.NewSignal())
		expectEqual(t, "the wait", time.Since(began), 0)
	})
}
