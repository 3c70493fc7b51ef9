package inventory

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// resubscribeDelay keeps a subscription that always fails from spinning.
	resubscribeDelay = 200 * time.Millisecond
	// In each flapWindow, only flapEvents events of one link cause a scan at once.
	// One scan after flapDelay stands for the others, so other links are not held up.
	flapWindow = 10 * time.Second
	flapEvents = 8
	flapDelay  = 2 * time.Second
)

// followLinks signals link events until ctx ends. It calls tried after each
// attempt to subscribe, and when it returns. The library ends a subscription on
// any error, and pod churn can overrun its socket.
func (w *Watcher) followLinks(ctx context.Context, tried func()) {
	defer tried()
	failures := journal.New(w.log)
	for renewed := false; ctx.Err() == nil; renewed = true {
		subscription, unsubscribe := context.WithCancel(ctx)
		updates := make(chan netlink.LinkUpdate)
		err := w.subscribe(updates, subscription.Done())
		tried()
		if err != nil {
			failures.Set(journal.Failure(slog.LevelWarn, "link events", "cannot subscribe to link events, so relying on polls until that works", err))
		} else {
			failures.Set()
			if renewed {
				w.events.Notify() // events were lost
			}
			w.readLinks(updates)
		}
		unsubscribe()
		select {
		case <-ctx.Done():
		case <-time.After(resubscribeDelay):
		}
	}
}

func (w *Watcher) readLinks(updates <-chan netlink.LinkUpdate) {
	var windowEnd time.Time
	var delayed <-chan time.Time
	counts := map[int]int{}
	for {
		select {
		case <-delayed:
			delayed = nil
			w.events.Notify()
		case update, open := <-updates:
			if !open {
				return
			}
			if !w.links.Load().concern(update.Link) {
				continue
			}
			if time.Now().After(windowEnd) {
				windowEnd = time.Now().Add(flapWindow)
				clear(counts)
			}
			counts[update.Attrs().Index]++
			if counts[update.Attrs().Index] <= flapEvents {
				w.events.Notify()
			} else if delayed == nil {
				delayed = time.After(flapDelay)
			}
		}
	}
}

// A linkSet holds the netdevs of a host's devices.
type linkSet struct {
	names   map[string]bool
	indexes map[int]bool
}

func linksOf(host rdma.Host) *linkSet {
	links := &linkSet{names: map[string]bool{}, indexes: map[int]bool{}}
	for _, d := range host.Devices {
		for _, n := range d.Netdevs {
			links.names[n.Name] = true
			links.indexes[n.Index] = true
		}
	}
	return links
}

// concern tells a link that is or may become a device's from those that pods
// bring. The set is nil until the first scan has ended, and any link may then matter.
func (s *linkSet) concern(link netlink.Link) bool {
	return s == nil || s.indexes[link.Attrs().Index] || s.names[link.Attrs().Name] ||
		slices.Contains([]string{"device", "ipoib", "bond", "vlan"}, link.Type())
}
