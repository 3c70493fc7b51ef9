package inventory

import (
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestOnlyPrimaryAddressesThatAreReadyCount(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		link := addWire(t, "eth0")
		add := func(text string, flags, validSeconds, preferredSeconds int) {
			address, err := netlink.ParseAddr(text)
			rig.Must(t, err)
			address.Flags, address.ValidLft, address.PreferedLft = flags, validSeconds, preferredSeconds
			rig.Must(t, netlink.AddrAdd(link, address))
		}
		add("198.51.100.1/24", 0, 0, 0)
		add("192.0.2.1/24", 0, 0, 0)
		add("192.0.2.2/24", 0, 0, 0) // secondary, since it is in the same subnet
		add("203.0.113.1/24", 0, 3600, 3600)
		add("fd02:1::7/64", unix.IFA_F_NODAD, 0, 0)
		add("fd02:2::7/64", unix.IFA_F_NODAD, 0, 0)
		add("fd02:3::7/64", unix.IFA_F_NODAD, 3600, 0) // deprecated
		// As from DHCPv6: only the first of these has a route to its prefix.
		add("fd02:4::7/128", unix.IFA_F_NODAD, 3600, 3600)
		add("fd02:5::7/128", unix.IFA_F_NODAD, 3600, 3600)
		addRoute(t, "fd02:4::/48", netlink.Route{LinkIndex: link.Attrs().Index})
		addRoute(t, "fd02:4::/64", netlink.Route{LinkIndex: link.Attrs().Index})
		addRoute(t, "fd02:5::/64", netlink.Route{LinkIndex: link.Attrs().Index, Gw: ip("fe80::1")})
		down := rig.AddLink(t, rig.Veth("down"))
		rig.AddAddress(t, down, "fd02:6::7/64") // it stays tentative

		list, err := ListAddresses()
		rig.Must(t, err)
		of := func(l netlink.Link) LinkAddresses {
			addresses, err := list.Of(l.Attrs().Index)
			rig.Must(t, err)
			return addresses
		}
		expectEqual(t, "the addresses of a link that is down", of(down), LinkAddresses{})
		expectEqual(t, "the addresses", of(link), LinkAddresses{
			Deprecated: prefixes("fd02:3::7/64"),
			Permanent:  prefixes("198.51.100.1/24", "192.0.2.1/24", "fd02:1::7/64", "fd02:2::7/64"),
			Leased:     prefixes("203.0.113.1/24", "fd02:4::7/64", "fd02:5::7/128"),
		})
	})
}
