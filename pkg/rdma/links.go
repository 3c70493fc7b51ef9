package rdma

import (
	"context"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
)

// resubscribeDelay keeps a subscription that always fails from spinning.
const resubscribeDelay = 200 * time.Millisecond

// followLinks signals link events until ctx ends. The library ends a
// subscription on any error, and pod churn can overrun its socket.
func (w *Watcher) followLinks(ctx context.Context) {
	failing := false
	for renewed := false; ctx.Err() == nil; renewed = true {
		err := w.readLinks(ctx, renewed)
		if err != nil && !failing {
			w.log.Warn("cannot subscribe to link events, so relying on polls until that works", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(resubscribeDelay):
		}
	}
}

func (w *Watcher) readLinks(ctx context.Context, renewed bool) error {
	ctx, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	updates := make(chan netlink.LinkUpdate)
	if err := w.subscribe(updates, ctx.Done()); err != nil {
		return err
	}
	if renewed {
		w.events.Ring() // events were lost
	}
	for update := range updates {
		if w.last.Load().concerns(update.Link) {
			w.events.Ring()
		}
	}
	return nil
}

// concerns tells a link that is or may become a device's from those that pods bring.
func (b *baseline) concerns(link netlink.Link) bool {
	return b.indexes[link.Attrs().Index] || b.names[link.Attrs().Name] ||
		slices.Contains([]string{"device", "ipoib", "bond", "vlan"}, link.Type())
}
