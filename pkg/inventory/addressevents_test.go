package inventory

import (
	"log/slog"
	"net"
	"testing"
	"testing/synctest"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestOnlyAnAddressOfADevicesNetdevIsAnEvent(t *testing.T) {
	known := linksOf(rdma.Host{Devices: []rdma.Device{{Netdevs: []rdma.Netdev{{Index: 7}}}}})
	for _, c := range []struct {
		name    string
		links   *linkSet
		index   int
		address string
		want    bool
	}{
		{name: "a device's netdev", links: known, index: 7, address: "192.0.2.1", want: true},
		{name: "IPv6", links: known, index: 7, address: "2001:db8::1", want: true},
		{name: "link-local IPv6", links: known, index: 7, address: "fe80::1", want: false},
		{name: "another link", links: known, index: 8, address: "192.0.2.1", want: false},
		{name: "any link before the first scan", links: nil, index: 8, address: "192.0.2.1", want: true},
	} {
		w := NewWatcher("/", slog.New(slog.DiscardHandler))
		w.links.Store(c.links)
		updates := make(chan netlink.AddrUpdate, 1)
		updates <- netlink.AddrUpdate{LinkIndex: c.index, LinkAddress: net.IPNet{IP: net.ParseIP(c.address)}}
		close(updates)
		w.readAddresses(updates)
		expectEqual(t, c.name, takeSignal(w.events), c.want)
	}
}

func TestARouterThatRenewsAnAddressCausesNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := NewWatcher("/", slog.New(slog.DiscardHandler))
		updates := make(chan netlink.AddrUpdate)
		defer close(updates)
		go w.readAddresses(updates)
		for _, c := range []struct {
			name        string
			isNew, want bool
			flags       int
		}{
			{name: "it comes", isNew: true, want: true},
			{name: "it is renewed", isNew: true},
			{name: "it goes", want: true},
			{name: "it comes again", isNew: true, want: true},
			{name: "it is deprecated", isNew: true, flags: unix.IFA_F_DEPRECATED, want: true},
		} {
			updates <- netlink.AddrUpdate{LinkIndex: 7, LinkAddress: net.IPNet{IP: net.ParseIP("fd02::7")}, NewAddr: c.isNew, Flags: c.flags}
			synctest.Wait()
			expectEqual(t, c.name, takeSignal(w.events), c.want)
		}
	})
}

func TestANewAddressInTheKernelIsAnEvent(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		link := rig.AddLink(t, rig.Veth("eth0"))
		w := NewWatcher("/", slog.New(slog.DiscardHandler))
		tried := wake.NewSignal()
		go w.followAddresses(t.Context(), tried.Notify) // it ends with the process
		<-tried
		rig.AddAddress(t, link, "192.0.2.1/24")
		rig.Await(t, "an event", func() bool { return takeSignal(w.events) })
	})
}
