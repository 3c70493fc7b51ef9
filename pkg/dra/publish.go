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
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// syncDelay is how long the library waits before it undoes someone else's
// change. kubelet deletes every slice when it starts, and the default is 30 s.
const syncDelay = 500 * time.Millisecond

// trustTime is how long the library assumes that a slice which it has created exists, without seeing it in its watch.
// A slice that is deleted during a gap in the watch stays missing for that long. The default is a minute.
const trustTime = 15 * time.Second

// keepPublished keeps the slices in step with the snapshot, while this instance may write and can prepare claims.
// The slices stay when the instance stops, for the next instance. kubelet removes them if none comes.
func (f *FrontEnd) keepPublished(ctx context.Context, client kubernetes.Interface) {
	var publisher sync.WaitGroup
	defer publisher.Wait()
	var stop context.CancelFunc
	for {
		o, replaced := f.offer.Get()
		endpoint, endpointChanged := f.endpoint.Get()
		isWanted := o.publish && endpoint != nil
		isRunning := stop != nil
		switch {
		case isWanted && !isRunning:
			publisherCtx, cancel := context.WithCancel(ctx)
			stop = cancel
			publisher.Go(func() { f.followNode(publisherCtx, client) })
		case !isWanted && isRunning:
			stop()
			stop = nil
			publisher.Wait()
			f.published.Clear()
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-endpointChanged:
		}
	}
}

// followNode publishes the slices until ctx ends, and starts again when the Node has been registered anew.
// The library reads the UID of the slices' owner only once,
// and the garbage collector deletes each slice whose owner has an old UID.
func (f *FrontEnd) followNode(ctx context.Context, client kubernetes.Interface) {
	retry := node.NewRetry(f.log, "the Node", "cannot publish ResourceSlices")
	for {
		uid, err := f.nodeUID(ctx, client)
		if err == nil {
			retry.Succeeded()
			err = f.publish(ctx, client, uid)
			f.published.Clear()
		}
		if err != nil {
			retry.FailedUnlessStopped(ctx, node.Advise(err, rights))
		}
		if !wake.Sleep(ctx, retry.Pause()) {
			return
		}
	}
}

func (f *FrontEnd) nodeUID(ctx context.Context, client kubernetes.Interface) (types.UID, error) {
	ctx, cancel := context.WithTimeout(ctx, node.Timeout)
	defer cancel()
	n, err := client.CoreV1().Nodes().Get(ctx, f.node.Name, metav1.GetOptions{ResourceVersion: "0"})
	return n.GetUID(), err
}

// isNodeGone reports whether the Node with this UID is known to be deleted.
func (f *FrontEnd) isNodeGone(ctx context.Context, client kubernetes.Interface, uid types.UID) bool {
	current, err := f.nodeUID(ctx, client)
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return current != uid
}

// publish runs the library's controller until ctx ends, or until the Node that owns the slices is gone.
// It checks the Node a moment after each sync, since the deletion of a slice causes a sync.
func (f *FrontEnd) publish(ctx context.Context, client kubernetes.Interface, owner types.UID) error {
	o, replaced := f.offer.Get()
	if !o.publish {
		return nil
	}
	q := newQueue(f)
	defer q.ShutDown()
	published := resources(f.node.Name, o.snapshot)
	controller, err := f.startController(ctx, owner, published, q)
	if err != nil {
		return err
	}
	defer controller.Stop()

	var checkNode, syncAgain <-chan time.Time
	var updates int64
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-replaced:
			o, replaced = f.offer.Get()
			wanted := resources(f.node.Name, o.snapshot)
			if o.publish && !reflect.DeepEqual(wanted, published) { // each update causes a sync
				controller.Update(wanted)
				published = wanted
			}
		case <-q.synced:
			checkNode = cmp.Or(checkNode, time.After(syncDelay))
			// The library trusts a slice that it has updated, too. But it syncs again only after a create.
			if count := controller.GetStats().NumUpdates; count > updates {
				updates = count
				syncAgain = time.After(trustTime)
			}
		case <-syncAgain:
			controller.Update(published)
		case <-checkNode:
			checkNode = nil
			if f.isNodeGone(ctx, client, owner) {
				f.log.Warn("the Node has been deleted, and its ResourceSlices with it; " +
					"they return when it is registered again")
				return nil
			}
		}
	}
}

// startController waits for the API server until ctx ends.
func (f *FrontEnd) startController(
	ctx context.Context, owner types.UID, first *resourceslice.DriverResources, q *queue,
) (*resourceslice.Controller, error) {
	client, err := f.sliceClient()
	if err != nil {
		return nil, err
	}
	return resourceslice.StartController(ctx, resourceslice.Options{
		DriverName:       grant.DRADriver,
		KubeClient:       client,
		Owner:            &resourceslice.Owner{APIVersion: "v1", Kind: "Node", Name: f.node.Name, UID: owner},
		Resources:        first,
		Queue:            q,
		SyncDelay:        new(syncDelay),
		MutationCacheTTL: new(trustTime),
		ErrorHandler:     q.fail,
	})
}
