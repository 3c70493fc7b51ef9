package dra

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// syncDelay is how long the library waits before it undoes someone else's
// change. kubelet deletes every slice when it starts, and the default is 30 s.
const syncDelay = 500 * time.Millisecond

// trustTime is how long the library takes a slice that it has made for present, without seeing it in its
// watch. One that is deleted during a gap in the watch is missing for that long, and the default is a minute.
const trustTime = 15 * time.Second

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
			publisher.Go(func() { f.followNode(term, client) })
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

// followNode publishes for one Node object after another. The library reads the owner's UID only
// once, and the garbage collector deletes each slice of a Node that has been registered again.
func (f *FrontEnd) followNode(ctx context.Context, client kubernetes.Interface) {
	retry := node.NewRetry(f.log, "the Node", "cannot publish ResourceSlices")
	owner := func() (types.UID, error) {
		ctx, cancel := context.WithTimeout(ctx, node.Timeout)
		defer cancel()
		n, err := client.CoreV1().Nodes().Get(ctx, f.node.Name, metav1.GetOptions{ResourceVersion: "0"})
		return n.GetUID(), err
	}
	for wait := time.Duration(0); wake.Sleep(ctx, wait); wait = retry.Pause() {
		uid, err := owner()
		if err == nil {
			retry.Succeeded()
			err = f.publish(ctx, uid, func() bool {
				now, err := owner()
				return apierrors.IsNotFound(err) || err == nil && now != uid
			})
			f.published.Clear()
		}
		if err != nil && ctx.Err() == nil {
			retry.Failed(node.Advise(err, rights))
		}
	}
}

// publish returns when ctx ends, or when the owner is gone. It asks that after each sync, since the loss of a slice causes one.
func (f *FrontEnd) publish(ctx context.Context, owner types.UID, isGone func() bool) error {
	client, err := f.sliceClient()
	if err != nil {
		return err
	}
	q := &queue{front: f, retry: node.NewRetry(f.log, "ResourceSlices", "cannot publish ResourceSlices"), failing: map[string]bool{}, synced: wake.NewSignal()}
	q.TypedRateLimitingInterface = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	defer q.ShutDown()
	o, replaced := f.offer.Get()
	if !o.publish {
		return nil
	}
	last := resources(f.node.Name, o.snapshot)
	controller, err := resourceslice.StartController(ctx, resourceslice.Options{ // it waits for the API server until ctx ends
		DriverName: Driver, KubeClient: client, Owner: &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: f.node.Name, UID: owner},
		Resources: last, Queue: q, SyncDelay: new(syncDelay), MutationCacheTTL: new(trustTime), ErrorHandler: q.fail,
	})
	if err != nil {
		return err
	}
	defer controller.Stop()
	var check <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-replaced:
			if o, replaced = f.offer.Get(); o.publish {
				if next := resources(f.node.Name, o.snapshot); !reflect.DeepEqual(next, last) { // each update causes a sync
					controller.Update(next)
					last = next
				}
			}
		case <-q.synced:
			check = cmp.Or(check, time.After(syncDelay))
		case <-check:
			if check = nil; isGone() {
				f.log.Warn("the Node has been deleted, and its ResourceSlices with it; they return when it is registered again")
				return nil
			}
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
	synced  wake.Signal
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
	q.synced.Notify()
	if delete(q.failing, name); len(q.failing) == 0 {
		q.retry.Succeeded()
	}
}
