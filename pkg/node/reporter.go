package node

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// sampleInterval is how often the [Source] is polled. The channel of Source.Health stays open for new pods, and for some problems.
const sampleInterval = 10 * time.Second

// A Source gives [Client.Report] what it reports. It is safe for concurrent use.
type Source interface {
	// Health is nil while this instance must not report. The channel is closed when the result may have changed.
	Health() (*report.Health, <-chan struct{})
	// Holders returns the running containers that hold adapters. Each adapter has its key and its current name.
	// It is called only after Health has had a result.
	Holders() (holders.List, error)
	// Alone reports whether no other instance will report once this one has stopped.
	Alone() bool
}

// Report keeps the Node's conditions up to date, and records Events on the Node and on pods, until ctx ends.
//
// Other tools drain a node when its conditions turn False, so no Event may delay a condition. Each part runs by itself:
//
//	source ─┬─> conditionWriter ─> nodeEventWriter
//	        └─> podWatcher ──────> podEventWriter
func (c *Client) Report(ctx context.Context, log *slog.Logger, source Source) {
	conditions := newConditionWriter(c, log)
	pods := &podWatcher{}
	var parts sync.WaitGroup
	parts.Go(func() { conditions.run(ctx, source) })
	parts.Go(func() { newNodeEventWriter(c, log).run(ctx, &conditions.counted) })
	parts.Go(func() { pods.run(ctx, source) })
	parts.Go(func() { newPodEventWriter(c, log).run(ctx, &pods.histories) })
	parts.Wait()
}

// await waits until a channel is closed or some time has passed. A nil channel is never closed.
// It reports false if ctx has ended.
func await(ctx context.Context, changed <-chan struct{}, limit time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}
