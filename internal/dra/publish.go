package dra

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/kubeapi"
)

// syncDelay is how long the library waits before it undoes someone else's
// change. kubelet deletes every slice when it starts, and the default is 30 s.
const syncDelay = 500 * time.Millisecond

// keepPublished keeps the slices in step with the snapshot while this instance
// leads. They stay when it stops, for its successor. kubelet removes them if there is none.
func (f *FrontEnd) keepPublished(ctx context.Context, client kubernetes.Interface) {
	for ctx.Err() == nil {
		leading, changed := f.leading.Get()
		term, end := context.WithCancel(ctx)
		var publisher sync.WaitGroup
		if leading {
			publisher.Go(func() { f.publish(term, client) })
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
		end()
		publisher.Wait()
		f.published.Clear()
	}
}

func (f *FrontEnd) publish(ctx context.Context, client kubernetes.Interface) {
	q := &queue{front: f, failures: journal.New(f.Log)}
	q.TypedRateLimitingInterface = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer q.ShutDown()
	snapshot, _ := f.snapshot.Get()
	controller, err := resourceslice.StartController(ctx, resourceslice.Options{
		DriverName: Driver, KubeClient: client, Owner: &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: f.NodeName},
		Resources: resources(f.NodeName, snapshot), Queue: q, SyncDelay: new(syncDelay), ErrorHandler: q.fail,
	})
	if err != nil {
		return // it waits for the API server until ctx ends
	}
	defer controller.Stop()
	for {
		snapshot, replaced := f.snapshot.Get()
		controller.Update(resources(f.NodeName, snapshot))
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		}
	}
}

// A queue learns how each sync has ended, which the library tells in no other
// way, and adds jitter to its retries. The library's one worker calls these methods.
type queue struct {
	workqueue.TypedRateLimitingInterface[string]
	front    *FrontEnd
	failures *journal.Journal
	backoff  kubeapi.Backoff
	// failing holds the pools whose last sync failed.
	failing map[string]bool
}

func (q *queue) fail(ctx context.Context, err error, _ string) {
	if ctx.Err() == nil {
		q.failures.Set(kubeapi.Failure("ResourceSlices", "cannot publish ResourceSlices; will keep trying", advise(err)))
	}
}

// AddRateLimited follows a failure.
func (q *queue) AddRateLimited(pool string) {
	if q.failing == nil {
		q.failing = map[string]bool{}
	}
	q.failing[pool] = true
	q.front.published.Delete(pool)
	q.AddAfter(pool, q.backoff.Next())
}

// Forget follows a success.
func (q *queue) Forget(pool string) {
	q.front.published.Store(pool, true)
	if delete(q.failing, pool); len(q.failing) == 0 {
		q.backoff = kubeapi.Backoff{}
		q.failures.Set()
	}
}
