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
	// that a route that fails over to a rail does not take that rail out of its pool.
	Routes []rdma.DefaultRoute `json:"routes,omitempty"`
	// Keys are those of the adapters that carry the best route. A bond can have more than one.
	Keys []string `json:"keys,omitempty"`
	// None tells that other adapters have a default route too. They are then rails, and none is the uplink.
	None bool `json:"none,omitempty"`
}

func (u uplink) has(d rdma.Device) bool { return slices.Contains(u.Keys, d.Key) }

// after returns the uplink after a scan. The routes are traced again each time, since an RDMA driver can load late.
// An adapter that was traced before stays the uplink, also while it is away or its interface has a new name.
func (u uplink) after(host rdma.Host, isBooting bool) uplink {
	if len(u.Routes) == 0 || isBooting && addsTo(host.DefaultRoutes, u.Routes) {
		u = uplink{Routes: host.DefaultRoutes}
	}
	if len(u.Routes) == 0 || u.None {
		return u
	}
	best := slices.MinFunc(u.Routes, func(a, b rdma.DefaultRoute) int { return cmp.Compare(a.Metric, b.Metric) })
	keys := slices.Clone(u.Keys)
	for _, route := range u.Routes {
		// Of several best routes, the first that leads to an adapter counts.
		if found := adaptersOf(route, host); route.Metric == best.Metric && len(found) > 0 {
			keys = append(keys, found...)
			break
		}
	}
	slices.Sort(keys)
	u.Keys = slices.Compact(keys)

	isOther := func(key string) bool { return !slices.Contains(u.Keys, key) }
	leadsElsewhere := func(route rdma.DefaultRoute) bool { return slices.ContainsFunc(adaptersOf(route, host), isOther) }
	if len(u.Keys) > 0 && slices.ContainsFunc(u.Routes, leadsElsewhere) {
		return uplink{Routes: u.Routes, None: true}
	}
	return u
}

// addsTo reports whether a host has gained default routes, and lost none. At
// boot its interfaces get them in any order, and that must not choose the uplink.
func addsTo(now, before []rdma.DefaultRoute) bool {
	if len(now) > 0 && before[0].IPv6 && !now[0].IPv6 {
		return true // a scan leaves out those of IPv6 once there is one of IPv4
	}
	isLost := func(route rdma.DefaultRoute) bool { return !slices.Contains(now, route) }
	return len(now) > len(before) && !slices.ContainsFunc(before, isLost)
}

func adaptersOf(route rdma.DefaultRoute, host rdma.Host) (keys []string) {
	for _, d := range host.Devices {
		if mayBeUplink(d) && d.IsBelow(route) {
			keys = append(keys, d.Key)
		}
	}
	return keys
}

// mayBeUplink is false for a software device, which cannot read its interface's other frames.
func mayBeUplink(d rdma.Device) bool {
	isEthernet := func(port rdma.Port) bool { return port.LinkLayer == rdma.Ethernet }
	return d.Kind != rdma.Software && slices.ContainsFunc(d.Ports, isEthernet)
}
