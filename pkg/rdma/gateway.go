package rdma

// This file chooses the gateway that the pods on a parent link get. They follow the host's own routes for that link.

import (
	"fmt"
	"net/netip"
	"slices"
)

// A Route is one next hop of a route of the host. It leaves by one link, and leads through a gateway.
type Route struct {
	To      netip.Prefix `json:"to"`
	Gateway netip.Addr   `json:"gateway"`
	Table   int          `json:"table"`
	// Rank is lower for a table in which the host looks earlier. All tables to which no rule leads have the same.
	Rank int `json:"rank,omitempty"`
	// Cost is lower for the route that the host prefers among those with the same destination.
	Cost int `json:"cost,omitempty"`
}

func (r Route) isDefault() bool { return r.To.Bits() == 0 }

// MainTable is the number of the kernel's main routing table.
const MainTable = 254

// String gives the route as the ip command does.
func (r Route) String() string {
	text := fmt.Sprint(r.To, " via ", r.Gateway)
	if r.isDefault() {
		text = fmt.Sprint("default via ", r.Gateway)
	}
	if r.Table != MainTable {
		text += fmt.Sprint(" table ", r.Table)
	}
	return text
}

// UsesGateway reports whether any route of the netdev leads through a gateway.
func (n Netdev) UsesGateway(gateway netip.Addr) bool {
	for _, routes := range n.Routes {
		if slices.ContainsFunc(routes, func(r Route) bool { return r.Gateway == gateway }) {
			return true
		}
	}
	return false
}

// A Way tells how a link reaches the rest of the fabric. The zero value tells that it has no gateway.
type Way struct {
	// Gateways are all equally good. Pods get the first.
	Gateways []netip.Addr
	// Rivals are two routes with different gateways, if no one gateway serves the whole fabric. Gateways is then empty.
	Rivals []Route
}

// Gateway returns the one that new pods get, or zero.
func (w Way) Gateway() netip.Addr {
	if len(w.Gateways) == 0 {
		return netip.Addr{}
	}
	return w.Gateways[0]
}

// wayTo follows the routes of the first table that has any to the fabric.
func (p Placement) wayTo(fabric []Network, routes []Route) Way {
	var ranks []int
	for _, r := range routes {
		ranks = append(ranks, r.Rank)
	}
	slices.Sort(ranks)
	for _, rank := range slices.Compact(ranks) {
		ofRank := slices.DeleteFunc(slices.Clone(routes), func(r Route) bool { return r.Rank != rank })
		if used := p.routesInUse(cheapest(ofRank), fabric); len(used) > 0 {
			return wayOf(used)
		}
	}
	return Way{}
}

// routesInUse returns those routes of a table that lead to the fabric. The parent's own network counts before the others.
func (p Placement) routesInUse(routes []Route, fabric []Network) []Route {
	defaults := slices.DeleteFunc(slices.Clone(routes), func(r Route) bool { return !r.isDefault() })
	if p.LeavesLink() {
		if own := p.routesInto(p.Subnets(), routes); len(own) > 0 {
			return own
		}
		if len(defaults) > 0 {
			return defaults
		}
	}
	var subnets []netip.Prefix
	for _, other := range fabric {
		if other != p.Network {
			subnets = append(subnets, other.Subnets()...)
		}
	}
	if others := p.routesInto(subnets, routes); len(others) > 0 {
		return others
	}
	return defaults
}

// routesInto returns the routes that the host takes into some subnets. It leaves out a subnet that has only the default route.
func (p Placement) routesInto(subnets []netip.Prefix, routes []Route) []Route {
	var used []Route
	for _, subnet := range subnets {
		covering, inside := p.routesAround(subnet, routes)
		if len(inside) > 0 || len(covering) > 0 && !covering[0].isDefault() {
			used = append(append(used, covering...), inside...)
		}
	}
	return used
}

// routesAround returns the narrowest routes that cover a whole subnet, and all routes to a part of it.
func (p Placement) routesAround(subnet netip.Prefix, routes []Route) (covering, inside []Route) {
	link := p.Address.Masked()
	for _, r := range routes {
		isOnLink := link.Overlaps(r.To) && r.To.Bits() >= link.Bits()
		switch {
		case !r.To.Overlaps(subnet) || isOnLink:
		case r.To.Bits() > subnet.Bits():
			inside = append(inside, r)
		case len(covering) == 0 || r.To.Bits() > covering[0].To.Bits():
			covering = []Route{r}
		case r.To == covering[0].To:
			covering = append(covering, r)
		}
	}
	return covering, inside
}

// A destination is what the next hops of one route have in common.
type destination struct {
	table int
	to    netip.Prefix
}

func (r Route) destination() destination { return destination{table: r.Table, to: r.To} }

// cheapest leaves out each route to whose destination the host has a better one.
func cheapest(routes []Route) []Route {
	lowest := map[destination]int{}
	for _, r := range routes {
		if cost, isKnown := lowest[r.destination()]; !isKnown || r.Cost < cost {
			lowest[r.destination()] = r.Cost
		}
	}
	return slices.DeleteFunc(slices.Clone(routes), func(r Route) bool { return r.Cost > lowest[r.destination()] })
}

// wayOf returns the gateways that serve each destination of some routes.
func wayOf(routes []Route) Way {
	gateways := map[destination][]netip.Addr{}
	for _, r := range routes {
		gateways[r.destination()] = append(gateways[r.destination()], r.Gateway)
	}
	common := slices.SortedFunc(slices.Values(gateways[routes[0].destination()]), netip.Addr.Compare)
	for _, r := range routes {
		isNoHop := func(gateway netip.Addr) bool { return !slices.Contains(gateways[r.destination()], gateway) }
		common = slices.DeleteFunc(common, isNoHop)
		if len(common) == 0 {
			return Way{Rivals: []Route{routes[0], r}}
		}
	}
	return Way{Gateways: slices.Compact(common)}
}
