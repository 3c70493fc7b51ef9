package inventory

import (
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// defaultRoutes returns the default routes of IPv4, or those of IPv6 if IPv4 has none. They are unknown if netlink fails.
func (t tree) defaultRoutes() (routes []rdma.DefaultRoute, isKnown bool) {
	if t.recorded != nil {
		return t.recorded.DefaultRoutes, !t.recorded.RoutesUnknown
	}
	routes, err := defaultRoutesOf(netlink.FAMILY_V4)
	if len(routes) == 0 && err == nil {
		routes, err = defaultRoutesOf(netlink.FAMILY_V6)
	}
	// The route of a new pod can interrupt each read on a busy node. So a default route counts once it was found.
	return routes, len(routes) > 0 || err == nil
}

// defaultRoutesOf reads the default routes of one address family from the main table.
// After an error, the result is what was read until then.
func defaultRoutesOf(family int) ([]rdma.DefaultRoute, error) {
	var routes []rdma.DefaultRoute
	err := netlink.RouteListFilteredIter(family, &netlink.Route{}, 0, func(route netlink.Route) (more bool) {
		if isDefault(route) {
			routes = append(routes, nextHops(route, family)...)
		}
		return true
	})
	return routes, err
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
		link, err := linkAt(index, nil)
		if err != nil {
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
