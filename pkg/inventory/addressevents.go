package inventory

import (
	"context"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// followAddresses signals each change of an address of a device's netdev, until ctx ends.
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
	// Each router advertisement renews an IPv6 address. That is no news while its flags stay the same.
	type key struct {
		linkIndex int
		address   string
	}
	flags := map[key]int{}
	for update := range updates {
		k := key{linkIndex: update.LinkIndex, address: update.LinkAddress.String()}
		former, isKnown := flags[k]
		delete(flags, k)
		isIPv6LinkLocal := update.LinkAddress.IP.To4() == nil && update.LinkAddress.IP.IsLinkLocalUnicast()
		if isIPv6LinkLocal || !w.links.Load().mayHaveIndex(update.LinkIndex) {
			continue
		}
		if update.NewAddr {
			flags[k] = update.Flags
		}
		isRenewal := update.NewAddr && isKnown && former == update.Flags
		if !isRenewal {
			w.events.Notify()
		}
	}
}
