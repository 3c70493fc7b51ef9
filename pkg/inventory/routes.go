package inventory

import (
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// defaultRoutes returns the default routes of IPv4, or those of IPv6 if IPv4 has none.
func (t tree) defaultRoutes() []rdma.DefaultRoute {
	if t.recorded != nil {
		return t.recorded.DefaultRoutes
	}
	if routes := defaultRoutesOf(netlink.FAMILY_V4); len(routes) > 0 {
		return routes
	}
	return defaultRoutesOf(netlink.FAMILY_V6)
}

// defaultRoutesOf reads the default routes of one address family from the main table. If the
// read fails, as when the route of a new pod interrupts it, the result is what was read until then.
func defaultRoutesOf(family int) []rdma.DefaultRoute {
	var routes []rdma.DefaultRoute
	_ = netlink.RouteListFilteredIter(family, &netlink.Route{}, 0, func(route netlink.Route) (more bool) {
		if isDefault(route) {
			routes = append(routes, nextHops(route, family)...)
		}
		return true
	})
	return routes
}

// isDefault reports whether a route forwards all destinations. A route that drops
// packets, such as a blackhole, does not.
func isDefault(route netlink.Route) bool {
	prefixLength := 0
	if route.Dst != nil {
		prefixLength, _ = route.Dst.Mask.Size()
	}
	return prefixLength == 0 && route.Type == unix.RTN_UNICAST
}

// nextHops returns one value for each link that a default route leaves by.
func nextHops(route netlink.Route, family int) []rdma.DefaultRoute {
	indexes := []int{route.LinkIndex}
	for _, hop := range route.MultiPath {
		indexes = append(indexes, hop.LinkIndex)
	}
	var hops []rdma.DefaultRoute
	for _, index := range indexes {
		link := linkAt(index, nil)
		if link == nil {
			continue
		}
		hops = append(hops, rdma.DefaultRoute{
			Netdev:          link.Attrs().Name,
			HardwareAddress: link.Attrs().HardwareAddr.String(),
			Metric:          route.Priority,
			IPv6:            family == netlink.FAMILY_V6,
		})
	}
	return hops
}
