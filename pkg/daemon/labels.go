package daemon

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
)

// A labelFeed watches the node's labels for as long as the config needs them.
type labelFeed struct {
	client  node.Client
	cancel  context.CancelFunc
	watcher sync.WaitGroup
	labels  atomic.Pointer[map[string]string]
}

// follow starts or stops the watch, and returns the labels, or nil while they are unknown.
func (f *labelFeed) follow(ctx context.Context, needed bool, log *slog.Logger, changed func()) map[string]string {
	if !needed {
		f.stop()
	} else if f.cancel == nil {
		ctx, f.cancel = context.WithCancel(ctx)
		f.watcher.Go(func() {
			f.client.Watch(ctx, log, func(labels map[string]string) {
				f.labels.Store(&labels)
				changed()
			})
		})
	}
	if labels := f.labels.Load(); labels != nil {
		return *labels
	}
	return nil
}

func (f *labelFeed) stop() {
	if f.cancel != nil {
		f.cancel()
		f.watcher.Wait()
		f.cancel = nil
		f.labels.Store(nil)
	}
}
