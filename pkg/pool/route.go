package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// bootingTime is how long after its boot a host may take to get its default routes, as from DHCP.
const bootingTime = 2 * time.Minute

// An uplink is what carries the node's own traffic. Root in a pod that has
// such an adapter can read all of its frames, if it has NET_RAW.
type uplink struct {
	// Routes are the default routes with which the host came up. They are kept, so
	// that a route that later fails over to another adapter does not take that adapter out of its pool.
	Routes []rdma.DefaultRoute `json:"routes,omitempty"`
	// Keys are those of the adapters that carry the best route. A bond can have more than one.
	Keys []string `json:"keys,omitempty"`
	// None tells that other adapters have a default route too. All of them are then taken to be on rails, and none is the uplink.
	None bool `json:"none,omitempty"`
}

func (u uplink) has(d rdma.Device) bool { return slices.Contains(u.Keys, d.Key) }

// after returns the uplink after a scan. The routes are traced again each time, since an RDMA driver can load late.
// An adapter that was traced before stays the uplink, also while it is away or its interface has a new name.
func (u uplink) after(host rdma.Host, isBooting bool) uplink {
	hasNewRoutes := len(u.Routes) == 0 || isBooting && addsTo(host.DefaultRoutes, u.Routes)
	if hasNewRoutes {
		u = uplink{Routes: host.DefaultRoutes}
	}
	if len(u.Routes) == 0 || u.None {
		return u
	}
	keys := slices.Concat(u.Keys, adaptersOfBest(u.Routes, host))
	slices.Sort(keys)
	u.Keys = slices.Compact(keys)
	if len(u.Keys) > 0 && u.hasRouteElsewhere(host) {
		return uplink{Routes: u.Routes, None: true}
	}
	return u
}

// hasRouteElsewhere reports whether an adapter that is not among the keys carries one of the routes.
func (u uplink) hasRouteElsewhere(host rdma.Host) bool {
	for _, route := range u.Routes {
		for _, key := range adaptersOf(route, host) {
			if !slices.Contains(u.Keys, key) {
				return true
			}
		}
	}
	return false
}

// addsTo reports whether a host has gained default routes, and lost none. At
// boot its interfaces get them in any order, and that order must not choose the uplink.
func addsTo(now, before []rdma.DefaultRoute) bool {
	// A scan leaves out the routes of IPv6 once there is one of IPv4.
	hasGainedIPv4 := len(now) > 0 && before[0].IPv6 && !now[0].IPv6
	isLost := func(route rdma.DefaultRoute) bool { return !slices.Contains(now, route) }
	hasOnlyGained := len(now) > len(before) && !slices.ContainsFunc(before, isLost)
	return hasGainedIPv4 || hasOnlyGained
}

// adaptersOfBest returns the keys of the adapters that carry the route with the lowest metric.
// Of several such routes, the first that leads to an adapter counts.
func adaptersOfBest(routes []rdma.DefaultRoute, host rdma.Host) []string {
	best := slices.MinFunc(routes, func(a, b rdma.DefaultRoute) int { return cmp.Compare(a.Metric, b.Metric) })
	for _, route := range routes {
		keys := adaptersOf(route, host)
		if route.Metric == best.Metric && len(keys) > 0 {
			return keys
		}
	}
	return nil
}

// adaptersOf returns the keys of the adapters that carry a route.
func adaptersOf(route rdma.DefaultRoute, host rdma.Host) (keys []string) {
	for _, d := range host.Devices {
		if mayBeUplink(d) && d.IsBelow(route) {
			keys = append(keys, d.Key)
		}
	}
	return keys
}

// mayBeUplink is true for an Ethernet adapter. It is false for a software device, which cannot read its interface's other frames.
func mayBeUplink(d rdma.Device) bool {
	return d.Kind != rdma.Software && slices.ContainsFunc(d.Ports, isEthernet)
}
