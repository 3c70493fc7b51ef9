package daemon

import (
	"context"
	"slices"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// followConfig gives the first config to the loop. It then rereads the
// config whenever that may have changed, and on each hangup, until ctx ends.
func (d *daemon) followConfig(ctx context.Context, current config.Status) {
	touched := wake.NewSignal()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { d.Config.watch(ctx, d.Log, touched.Notify) })

	d.handOver(ctx, current)
	d.stale.Notify()
	for {
		isHangup := false
		select {
		case <-ctx.Done():
			return
		case <-touched:
		case <-d.SIGHUPs:
			isHangup = true
		}

		before := current
		current = d.judge.AfterRead(before, d.Config.Read())
		hasChanged := !current.Equal(before)
		if hasChanged {
			d.handOver(ctx, current)
		}
		if isHangup {
			d.sighups.Notify()
		} else if hasChanged {
			d.stale.Notify()
		}
	}
}

// handOver leaves a config for the loop. If the hook is needed, it first waits for the hook's first copy.
// Without that wait the pool would be unhealthy for a moment, and kubelet fails each pod that it admits meanwhile.
func (d *daemon) handOver(ctx context.Context, status config.Status) {
	if d.needsHook(status.Served()) {
		d.installer.Await(ctx)
	}
	d.configs.Set(&status)
}

// needsHook reports whether new pods get the hook, or older pods have it, and this instance can install it.
func (d *daemon) needsHook(c *config.Config) bool {
	if d.HookDir == "" {
		return false
	}
	if slices.ContainsFunc(c.Pools, config.Pool.UsesHook) {
		return true
	}
	stored, _ := d.holders.Stored() // the loop logs a failure
	return stored.HasHooks()
}
