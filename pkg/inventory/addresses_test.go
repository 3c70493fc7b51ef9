package inventory

import (
	"net/netip"
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestOnlyPrimaryIPv4AddressesWithoutALeaseArePermanent(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		link := rig.AddLink(t, rig.Veth("eth0"))
		rig.AddAddress(t, link, "192.0.2.1/24")
		rig.AddAddress(t, link, "192.0.2.2/24") // secondary, since it is in the same subnet
		rig.AddAddress(t, link, "198.51.100.1/24")
		leased, err := netlink.ParseAddr("203.0.113.1/24")
		rig.Must(t, err)
		leased.ValidLft, leased.PreferedLft = 3600, 3600
		rig.Must(t, netlink.AddrAdd(link, leased))

		want := map[int][]netip.Prefix{link.Attrs().Index: prefixes("192.0.2.1/24", "198.51.100.1/24")}
		expectEqual(t, "the addresses", PermanentAddresses(), want)
		all, err := primaryAddresses()
		rig.Must(t, err)
		expectEqual(t, "the leases", all[link.Attrs().Index].leased, prefixes("203.0.113.1/24"))
	})
}
