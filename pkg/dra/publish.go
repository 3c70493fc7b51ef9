package dra

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// syncDelay is how long the library waits before it undoes someone else's
// change. kubelet deletes every slice when it starts, and the default is 30 s.
const syncDelay = 500 * time.Millisecond

// keepPublished keeps the slices in step with the snapshot, while this instance may write and has a socket
// on which claims can be prepared. They stay when it stops, for its successor. kubelet removes them if there is none.
func (f *FrontEnd) keepPublished(ctx context.Context, client kubernetes.Interface) {
	var publisher sync.WaitGroup
	defer publisher.Wait()
	var stop context.CancelFunc
	for {
		o, replaced := f.offer.Get()
		e, listening := f.endpoint.Get()
		if wanted := o.publish && e != nil; wanted && stop == nil {
			term, end := context.WithCancel(ctx)
			stop = end
			publisher.Go(func() { f.publish(term, client, o.snapshot) })
		} else if !wanted && stop != nil {
			stop()
			stop = nil
			publisher.Wait()
			f.published.Clear()
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-listening:
		}
	}
}

func (f *FrontEnd) publish(ctx context.Context, client kubernetes.Interface, first *pool.Snapshot) {
	q := &queue{front: f, retry: node.NewRetry(f.log, "ResourceSlices", "cannot publish ResourceSlices"), failing: map[string]bool{}}
	q.TypedRateLimitingInterface = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer q.ShutDown()
	controller, err := resourceslice.StartController(ctx, resourceslice.Options{
		DriverName: Driver, KubeClient: client, Owner: &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: f.node.Name},
		Resources: resources(f.node.Name, first), Queue: q, SyncDelay: new(syncDelay), ErrorHandler: q.fail,
	})
	if err != nil {
		return // it waits for the API server until ctx ends
	}
	defer controller.Stop()
	for {
		o, replaced := f.offer.Get()
		if o.publish {
			controller.Update(resources(f.node.Name, o.snapshot))
		}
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
	front *FrontEnd
	retry *node.Retry
	// failing holds the pools whose last sync failed.
	failing map[string]bool
}

func (q *queue) fail(ctx context.Context, err error, _ string) {
	if ctx.Err() == nil {
		q.retry.Failed(node.Advise(err, rights))
	}
}

// AddRateLimited follows a failure.
func (q *queue) AddRateLimited(name string) {
	q.failing[name] = true
	q.front.published.Delete(name)
	q.AddAfter(name, q.retry.Pause())
}

// Forget follows a success.
func (q *queue) Forget(name string) {
	q.front.published.Store(name, true)
	if delete(q.failing, name); len(q.failing) == 0 {
		q.retry.Succeeded()
	}
}
