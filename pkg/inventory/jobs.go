package inventory

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// stallTime is how long queued jobs wait behind a slow one before more workers start.
const stallTime = 3 * time.Millisecond

// runJobs runs the jobs that are not nil. It returns when all jobs have ended. It also returns
// when all have started, and none has started or ended for the time given as patience.
// Each job that ends after runJobs has returned notifies lateEnd.
//
// One worker runs all jobs while they are quick, since waking threads is most of
// the cost of a poll. More workers join when the queue is long or does not move.
// Nobody waits for the workers, because the kernel may never release one.
func runJobs(ctx context.Context, jobs []func(), patience time.Duration, lateEnd wake.Signal) {
	b := newBatch(jobs, lateEnd)
	if len(b.queue) == 0 {
		return
	}
	defer b.abandoned.Store(true)

	lastUnfinished := b.unfinished.Load()
	progressAt := time.Now()
	b.addWorkers(1)
	tick := time.NewTicker(stallTime)
	defer tick.Stop()
	for {
		select {
		case <-b.done:
			return
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		unfinished := b.unfinished.Load()
		queued := len(b.queue)
		switch {
		case unfinished < lastUnfinished:
			// The workers make progress. If jobs are still queued, use another CPU.
			lastUnfinished = unfinished
			progressAt = time.Now()
			if queued > 0 && b.workers < runtime.GOMAXPROCS(0) {
				b.addWorkers(1)
			}
		case queued > 0:
			// All workers are blocked. Double their number, so that even many stuck devices are soon passed.
			b.addWorkers(min(b.workers, queued))
			progressAt = time.Now()
		case time.Since(progressAt) >= patience:
			return
		}
	}
}

// A batch holds the jobs of one call of [runJobs].
type batch struct {
	// queue holds the jobs that have not started.
	queue chan func()
	// unfinished counts the jobs that have not ended. done is closed when it reaches 0.
	unfinished atomic.Int64
	done       chan struct{}
	// abandoned tells that runJobs has returned.
	abandoned atomic.Bool
	lateEnd   wake.Signal
	// workers counts the workers that were started. Only runJobs uses it.
	workers int
}

func newBatch(jobs []func(), lateEnd wake.Signal) *batch {
	b := &batch{queue: make(chan func(), len(jobs)), done: make(chan struct{}), lateEnd: lateEnd}
	for _, job := range jobs {
		if job != nil {
			b.queue <- job
		}
	}
	close(b.queue)
	b.unfinished.Store(int64(len(b.queue)))
	return b
}

func (b *batch) addWorkers(n int) {
	b.workers += n
	for range n {
		go b.work()
	}
}

func (b *batch) work() {
	for job := range b.queue {
		job()
		if b.abandoned.Load() {
			b.lateEnd.Notify()
		}
		unfinished := b.unfinished.Add(-1)
		if unfinished == 0 {
			close(b.done)
		}
	}
}
