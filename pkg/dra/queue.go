package dra

import (
	"context"

	"k8s.io/client-go/util/workqueue"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A queue is the work queue of the library's controller. It learns how each sync has ended, which the library
// tells in no other way. It also adds jitter to the retries. Only the library's one worker calls its methods.
type queue struct {
	workqueue.TypedRateLimitingInterface[string]
	front *FrontEnd
	retry *node.Retry
	// failing holds the pools whose last sync failed.
	failing map[string]bool
	synced  wake.Signal
}

func newQueue(f *FrontEnd) *queue {
	limiter := workqueue.DefaultTypedControllerRateLimiter[string]()
	return &queue{
		TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueue(limiter),

		front:   f,
		retry:   node.NewRetry(f.log, "ResourceSlices", "cannot publish ResourceSlices"),
		failing: map[string]bool{},
		synced:  wake.NewSignal(),
	}
}

// fail is the library's handler of errors.
func (q *queue) fail(ctx context.Context, err error, _ string) {
	q.retry.FailedUnlessStopped(ctx, node.Advise(err, rights))
}

// AddRateLimited is called after the sync of a pool has failed.
func (q *queue) AddRateLimited(name string) {
	q.failing[name] = true
	q.front.published.Delete(name)
	q.AddAfter(name, q.retry.Pause())
}

// Forget is called after the sync of a pool has worked.
func (q *queue) Forget(name string) {
	q.front.published.Store(name, true)
	q.synced.Notify()
	delete(q.failing, name)
	if len(q.failing) == 0 {
		q.retry.Succeeded()
	}
}
