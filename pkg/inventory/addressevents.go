package inventory

import (
	"context"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// followAddresses signals each change of an IPv4 address of a device's netdev, until ctx ends.
// It calls tried after each attempt to subscribe, and when it returns.
func (w *Watcher) followAddresses(ctx context.Context, tried func()) {
	defer tried()
	for ctx.Err() == nil {
		subscription, unsubscribe := context.WithCancel(ctx)
		updates := make(chan netlink.AddrUpdate)
		err := netlink.AddrSubscribe(updates, subscription.Done())
		tried()
		// An error is not logged here, since followLinks logs that netlink does not work.
		if err == nil {
			w.readAddresses(updates)
			w.events.Notify() // the subscription has ended, so events may be lost
		}
		unsubscribe()
		wake.Sleep(ctx, resubscribeDelay)
	}
}

// readAddresses signals the updates that matter, until the channel is closed.
func (w *Watcher) readAddresses(updates <-chan netlink.AddrUpdate) {
	for update := range updates {
		isIPv4 := update.LinkAddress.IP.To4() != nil
		if isIPv4 && w.links.Load().mayHaveIndex(update.LinkIndex) {
			w.events.Notify()
		}
	}
}
