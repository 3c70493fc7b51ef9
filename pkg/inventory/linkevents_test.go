package inventory

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A linkFollower runs followLinks in a synctest bubble, with the test in the place of the kernel.
type linkFollower struct {
	*Watcher
	log rig.Log
	// subscriptions gets the channel of each subscription. failures is how many of the next attempts fail.
	subscriptions chan chan<- netlink.LinkUpdate
	failures      atomic.Int64
}

const knownIndex = 7

func startLinkFollower(t *testing.T) *linkFollower {
	t.Helper()
	f := &linkFollower{subscriptions: make(chan chan<- netlink.LinkUpdate, 1)}
	f.Watcher = NewWatcher("/", slog.New(slog.NewTextHandler(&f.log, nil)))
	device := rdma.Device{Netdevs: []rdma.Netdev{{Name: "known", Index: knownIndex}}}
	f.links.Store(linksOf(rdma.Host{Devices: []rdma.Device{device}}))
	f.subscribe = func(updates chan<- netlink.LinkUpdate, _ <-chan struct{}) error {
		if f.failures.Add(-1) >= 0 {
			return errors.New("no buffer space")
		}
		f.subscriptions <- updates
		return nil
	}
	go f.followLinks(t.Context(), func() {})
	return f
}

func (f *linkFollower) hasEvent() bool {
	synctest.Wait()
	return takeSignal(f.events)
}

func TestOnlyALinkThatMayBelongToADeviceIsAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startLinkFollower(t)
		updates := <-f.subscriptions
		defer close(updates)
		for _, c := range []struct {
			name string
			link netlink.Link
			want bool
		}{
			{name: "a pod's veth", link: &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "veth", Index: 100}}},
			{name: "a known index", link: &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Index: knownIndex}}, want: true},
			{name: "a known name", link: &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "known"}}, want: true},
			{name: "a new adapter", link: &netlink.Device{}, want: true},
			{name: "a new bond", link: &netlink.Bond{}, want: true},
			{name: "a new VLAN", link: &netlink.Vlan{}, want: true},
			{name: "a new IPoIB child", link: &netlink.IPoIB{}, want: true},
		} {
			updates <- netlink.LinkUpdate{Link: c.link}
			expectEqual(t, c.name, f.hasEvent(), c.want)
		}

		f.links.Store(nil)
		updates <- netlink.LinkUpdate{Link: &netlink.Veth{}}
		expectEqual(t, "any link before the first scan", f.hasEvent(), true)
	})
}

func TestAFlappingLinkCausesFewScansAndDelaysNoOtherLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startLinkFollower(t)
		updates := <-f.subscriptions
		defer close(updates)
		flap := func(index int) bool {
			updates <- netlink.LinkUpdate{Link: &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index}}}
			return f.hasEvent()
		}

		for range flapEvents {
			expectEqual(t, "one of the first events", flap(knownIndex), true)
		}
		expectEqual(t, "a further event", flap(knownIndex), false)
		expectEqual(t, "an event of another link", flap(knownIndex+1), true)
		time.Sleep(flapDelay)
		expectEqual(t, "the delayed event", f.hasEvent(), true)

		scans := 0
		for range 2400 { // 20 flaps a second, for a minute
			if flap(knownIndex) {
				scans++
			}
			time.Sleep(25 * time.Millisecond)
		}
		if scans < 30 || scans > 80 {
			t.Errorf("a minute of flapping asked for %d scans, want 30 to 80", scans)
		}
	})
}

func TestABrokenSubscriptionIsRenewedAndMakesUpForLostEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startLinkFollower(t)
		first := <-f.subscriptions
		expectEqual(t, "an event for the first subscription", f.hasEvent(), false)

		f.failures.Store(3)
		close(first)
		expectEqual(t, "an event for the broken subscription", f.hasEvent(), false)

		renewed := <-f.subscriptions
		defer close(renewed)
		expectEqual(t, "an event for the renewed subscription", f.hasEvent(), true)
		expectEqual(t, "the lines about three failures", f.log.Count("cannot subscribe"), 1)
	})
}
