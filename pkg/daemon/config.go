package daemon

import (
	"context"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/edit"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// followConfig rereads the config whenever it may have changed, and on each hangup.
func (d *daemon) followConfig(ctx context.Context, current edit.Status) {
	touched := alarm.New()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { d.Config.Watch(ctx, d.Log, touched.Ring) })
	reread := func() (changed bool) {
		current, changed = current.Reread(d.Config, config.Source.ReadNow)
		d.configs.Set(current)
		return changed
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-touched:
			if reread() {
				d.stale.Ring()
			}
		case <-d.Hangups:
			reread()
			d.hungUp.Ring()
		}
	}
}
