package daemon

import (
	"context"
	"reflect"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hook"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// podAddressInterval is how often the pods' addresses are read while they are needed.
const podAddressInterval = 10 * time.Second

// A feed is an input that runs only while it is needed. It is zero otherwise. Only the loop uses it.
type feed[T any] struct {
	stop   context.CancelFunc
	latest *wake.Latest[T]
}

// follow starts or stops a feed, and returns its newest value. That is zero until run has called deliver.
func (f *feed[T]) follow(ctx context.Context, d *daemon, needed bool, run func(ctx context.Context, deliver func(T))) (value T) {
	if !needed {
		if f.stop != nil {
			f.stop()
		}
		*f = feed[T]{}
		return value
	}
	if f.stop == nil {
		ctx, stop := context.WithCancel(ctx)
		latest := &wake.Latest[T]{}
		*f = feed[T]{stop: stop, latest: latest}
		d.tasks.Go(func() {
			run(ctx, func(newest T) {
				latest.Set(newest)
				d.stale.Notify()
			})
		})
	}
	value, _ = f.latest.Get()
	return value
}

// followLabels returns the node's labels, or nil while they are unknown.
func (d *daemon) followLabels(ctx context.Context, needed bool) map[string]string {
	return d.labels.follow(ctx, d, needed, func(ctx context.Context, deliver func(map[string]string)) {
		d.node.WatchLabels(ctx, d.Log, deliver)
	})
}

// followPodAddresses returns the addresses of the running pods, or nil while they are unknown.
func (d *daemon) followPodAddresses(ctx context.Context, needed bool) *pool.PodAddresses {
	return d.podAddresses.follow(ctx, d, needed, func(ctx context.Context, deliver func(*pool.PodAddresses)) {
		for ctx.Err() == nil {
			deliver(d.holders.PodAddresses(d.judge.Host()))
			wake.Sleep(ctx, podAddressInterval)
		}
	})
}

// followHookResults returns what the hook has recorded.
func (d *daemon) followHookResults(ctx context.Context, needed bool) grant.HookResults {
	read := func() grant.HookResults { return hook.ReadResults(d.HostRoot, d.HookDir) }
	results := d.hookResults.follow(ctx, d, needed, func(ctx context.Context, deliver func(grant.HookResults)) {
		var known grant.HookResults
		for ctx.Err() == nil {
			newest := read()
			if newest.Count(grant.ParentBusy) != known.Count(grant.ParentBusy) {
				d.watcher.Rescan() // a macvlan in a pod causes no event
			}
			if !reflect.DeepEqual(newest, known) {
				deliver(newest)
			}
			known = newest
			wake.Sleep(ctx, wake.Until(wake.Tick))
		}
	})
	if needed && results == nil {
		return read() // the feed may not have run yet, and a restart must not clear a failure for a moment
	}
	return results
}
