package daemon

import (
	"context"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A labelFeed is a watch of the node's labels. It is zero while the config needs none. Only the loop uses it.
type labelFeed struct {
	stop   context.CancelFunc
	labels *wake.Latest[map[string]string]
}

// followLabels starts or stops the watch, and returns the labels, or nil while they are unknown.
func (d *daemon) followLabels(ctx context.Context, needed bool) map[string]string {
	if !needed {
		if d.labels.stop != nil {
			d.labels.stop()
		}
		d.labels = labelFeed{}
		return nil
	}
	if d.labels.stop == nil {
		ctx, stop := context.WithCancel(ctx)
		feed := labelFeed{stop: stop, labels: &wake.Latest[map[string]string]{}}
		d.labels = feed
		d.tasks.Go(func() {
			d.node.WatchLabels(ctx, d.Log, func(labels map[string]string) {
				feed.labels.Set(labels)
				d.stale.Notify()
			})
		})
	}
	labels, _ := d.labels.labels.Get()
	return labels
}
