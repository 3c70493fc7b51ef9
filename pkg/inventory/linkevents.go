package inventory

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// resubscribeDelay keeps a subscription that always fails from using a whole CPU.
	resubscribeDelay = 200 * time.Millisecond

	// A link that keeps going up and down must not cause a scan each time, which would delay the
	// news of other links. In each flapWindow, only the first flapEvents events of a link cause
	// a scan at once. Its further events share one scan, which comes after flapDelay.
	flapWindow = 10 * time.Second
	flapEvents = 8
	flapDelay  = 2 * time.Second
)

// followLinks signals link events until ctx ends. It calls tried after each attempt to
// subscribe, and when it returns. It must subscribe again and again: the netlink library ends a
// subscription on any error, and the socket can overflow when many pods start or stop.
func (w *Watcher) followLinks(ctx context.Context, tried func()) {
	const consequence = "cannot subscribe to link events, so relying on polls until that works"
	defer tried()
	failures := journal.New(w.log)
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		subscription, unsubscribe := context.WithCancel(ctx)
		updates := make(chan netlink.LinkUpdate)
		err := w.subscribe(updates, subscription.Done())
		tried()
		if err != nil {
			failures.Set(journal.Failure(slog.LevelWarn, "link events", consequence, err))
		} else {
			failures.Set()
			if !isFirst {
				w.events.Notify() // events were lost while there was no subscription
			}
			w.readLinks(updates)
		}
		unsubscribe()
		wake.Sleep(ctx, resubscribeDelay)
	}
}

// readLinks signals the updates that matter, until the channel is closed.
func (w *Watcher) readLinks(updates <-chan netlink.LinkUpdate) {
	var flaps flapCounter
	var delayedScan <-chan time.Time
	for {
		select {
		case <-delayedScan:
			delayedScan = nil
			w.events.Notify()
		case update, open := <-updates:
			if !open {
				return
			}
			if !w.links.Load().mayConcern(update.Link) {
				continue
			}
			events := flaps.count(update.Attrs().Index)
			switch {
			case events <= flapEvents:
				w.events.Notify()
			case delayedScan == nil:
				delayedScan = time.After(flapDelay)
			}
		}
	}
}

// A flapCounter counts the events of each link in the current [flapWindow].
type flapCounter struct {
	windowEnd time.Time
	// events is keyed by interface index.
	events map[int]int
}

// count adds one event of a link, and returns how many events that link has had in this window.
func (c *flapCounter) count(index int) int {
	now := time.Now()
	if now.After(c.windowEnd) {
		c.windowEnd = now.Add(flapWindow)
		c.events = map[int]int{}
	}
	c.events[index]++
	return c.events[index]
}

// A linkSet holds the netdevs of a host's devices. The set is nil until the
// first scan has ended, and any link may then belong to a device.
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

func (s *linkSet) mayHaveIndex(index int) bool { return s == nil || s.indexes[index] }

// mayConcern reports whether a link belongs to a device, or is of a type that may come to.
// It is false for the links that come and go with pods, such as a veth.
func (s *linkSet) mayConcern(link netlink.Link) bool {
	if s.mayHaveIndex(link.Attrs().Index) || s.names[link.Attrs().Name] {
		return true
	}
	return slices.Contains([]string{"device", "ipoib", "bond", "vlan"}, link.Type())
}
