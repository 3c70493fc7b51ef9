package inventory

import (
	"net"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestDefaultRoutesAreThoseOfIPv4OrElseOfIPv6(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		eth0 := rig.AddRaisedLink(t, rig.Veth("eth0"))
		eth1 := rig.AddRaisedLink(t, rig.Veth("eth1"))
		rig.AddAddress(t, eth0, "192.0.2.1/24")
		rig.AddAddress(t, eth1, "198.51.100.1/24")
		_, anyIPv4, _ := net.ParseCIDR("0.0.0.0/0")
		_, anyIPv6, _ := net.ParseCIDR("::/0")
		hop := func(link netlink.Link, metric int, ipv6 bool) rdma.DefaultRoute {
			n := netdevOf(link, rdma.Own)
			return rdma.DefaultRoute{Netdev: n.Name, HardwareAddress: n.Address, Metric: metric, IPv6: ipv6}
		}
		read := func() []rdma.DefaultRoute {
			routes, isKnown := newTree("/").defaultRoutes()
			expectEqual(t, "the routes are known", isKnown, true)
			return routes
		}

		rig.Must(t, netlink.RouteAdd(&netlink.Route{Dst: anyIPv4, Type: unix.RTN_BLACKHOLE, Priority: 900}))
		expectEqual(t, "with subnets and a blackhole", read(), nil)

		err := netlink.RouteAdd(&netlink.Route{Dst: anyIPv6, LinkIndex: eth1.Attrs().Index, Priority: 50})
		if err != nil {
			rig.Missing(t, "IPv6", err)
		}
		expectEqual(t, "with a route of IPv6", read(), []rdma.DefaultRoute{hop(eth1, 50, true)})

		rig.Must(t, netlink.RouteAdd(&netlink.Route{Dst: anyIPv4, Priority: 100, MultiPath: []*netlink.NexthopInfo{
			{LinkIndex: eth0.Attrs().Index, Gw: net.ParseIP("192.0.2.254")},
			{LinkIndex: eth1.Attrs().Index, Gw: net.ParseIP("198.51.100.254")},
		}}))
		want := []rdma.DefaultRoute{hop(eth0, 100, false), hop(eth1, 100, false)}
		expectEqual(t, "with two next hops of IPv4", read(), want)
	})
}

func TestARouteWithoutADestinationIsADefaultRoute(t *testing.T) {
	expectEqual(t, "isDefault", isDefault(netlink.Route{Type: unix.RTN_UNICAST}), true)
}
