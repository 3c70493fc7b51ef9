package inventory

import (
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// defaultRoutes returns those of IPv4, or of IPv6 if IPv4 has none.
func (t tree) defaultRoutes() []rdma.DefaultRoute {
	if t.recorded != nil {
		return t.recorded.DefaultRoutes
	}
	if routes := defaultRoutesOf(netlink.FAMILY_V4); len(routes) > 0 {
		return routes
	}
	return defaultRoutesOf(netlink.FAMILY_V6)
}

// defaultRoutesOf reads the main table. If that fails, as when a pod's new route interrupts it, it returns what it has read.
func defaultRoutesOf(family int) (routes []rdma.DefaultRoute) {
	_ = netlink.RouteListFilteredIter(family, &netlink.Route{}, 0, func(route netlink.Route) (more bool) {
		if !isDefault(route) {
			return true
		}
		indexes := []int{route.LinkIndex}
		for _, hop := range route.MultiPath {
			indexes = append(indexes, hop.LinkIndex)
		}
		for _, index := range indexes {
			if link := linkAt(index, nil); link != nil {
				routes = append(routes, rdma.DefaultRoute{
					Netdev: link.Attrs().Name, HardwareAddress: link.Attrs().HardwareAddr.String(),
					Metric: route.Priority, IPv6: family == netlink.FAMILY_V6,
				})
			}
		}
		return true
	})
	return routes
}

// isDefault is false for a route that drops packets, such as a blackhole.
func isDefault(route netlink.Route) bool {
	prefixLength := 0
	if route.Dst != nil {
		prefixLength, _ = route.Dst.Mask.Size()
	}
	return prefixLength == 0 && route.Type == unix.RTN_UNICAST
}
