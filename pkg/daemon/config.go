package daemon

import (
	"context"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// followConfig rereads the config whenever it may have changed, and on each hangup.
func (d *daemon) followConfig(ctx context.Context, current config.Status) {
	touched := wake.NewSignal()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { d.Config.watch(ctx, d.Log, touched.Notify) })
	reread := func() (changed bool) {
		before := current
		current = d.judge.AfterRead(before, d.Config.Read())
		d.configs.Set(current)
		return !current.Equal(before)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-touched:
			if reread() {
				d.stale.Notify()
			}
		case <-d.Hangups:
			reread()
			d.hungUp.Notify()
		}
	}
}
