package fabrictest

// This file tells which ports of different nodes are on the same rail. Names do not tell that, since they differ between nodes.

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A rail is a network, on which each node has one port.
type rail struct {
	number int
	family
	// subnet is valid if the rail is known by it.
	subnet netip.Prefix
	// ends are in the order of their nodes.
	ends []*End
	// portsEach is how many ports its nodes usually have in the family.
	portsEach int
	// lacking names the nodes that have no port on the rail, although most nodes like them do.
	lacking []string
}

// A family is the ports that can share a rail.
type family struct {
	pool      string
	linkLayer rdma.LinkLayer
}

// matchRails returns the rails of the nodes, by pool and then in PCI order.
func matchRails(nodes []Node) []*rail {
	families := map[family][]layout{}
	for _, n := range nodes {
		ends := map[family][]*End{}
		for i, port := range n.Ports {
			f := family{pool: port.Pool, linkLayer: port.LinkLayer}
			ends[f] = append(ends[f], &End{Node: n.Name, Port: port, Index: i})
		}
		for f, ofFamily := range ends {
			families[f] = append(families[f], newLayout(ofFamily, n.MayLackPorts))
		}
	}

	byName := func(a, b family) int {
		return cmp.Or(rdma.CompareNames(a.pool, b.pool), cmp.Compare(a.linkLayer, b.linkLayer))
	}
	var all []*rail
	for _, f := range slices.SortedFunc(maps.Keys(families), byName) {
		for _, r := range railsOf(families[f]) {
			r.number, r.family = len(all), f
			all = append(all, r)
		}
	}
	return all
}

// A layout is the ports that one node has in a family, in PCI order.
type layout struct {
	node string
	ends []*End
	// places has the place of each port.
	places       []string
	mayLackPorts bool
}

func newLayout(ends []*End, mayLackPorts bool) layout {
	slices.SortFunc(ends, func(a, b *End) int {
		return cmp.Or(strings.Compare(a.PCIAddress, b.PCIAddress), rdma.CompareNames(a.place(), b.place()))
	})
	l := layout{node: ends[0].Node, ends: ends, mayLackPorts: mayLackPorts}
	for _, e := range ends {
		l.places = append(l.places, e.place())
	}
	return l
}

// place tells where a port is in its node. Nodes of one model mostly have the same places.
func (p Port) place() string { return fmt.Sprint(cmp.Or(p.PCIAddress, p.Device), "/", p.Number) }

// fullest returns the places of the largest layout that has all places of this one, or nil if none has.
// So a node that lacks a card keeps its other cards on their rails.
func (l layout) fullest(layouts []layout) (best []string) {
	for _, other := range layouts {
		isNotInOther := func(place string) bool { return !slices.Contains(other.places, place) }
		if len(other.places) > len(best) && !slices.ContainsFunc(l.places, isNotInOther) {
			best = other.places
		}
	}
	return best
}

// A position is a port's rank in PCI order, such as the third of eight. Nodes with different
// numbers of ports share no position, since their order does not tell which rails they share.
type position struct{ index, of int }

// positionsOf returns the position of each port, and the nodes by the number of ports that they should have.
func positionsOf(layouts []layout) (positions map[*End]position, nodesOfSize map[int][]string) {
	// A layout that may lack ports, and that fits no whole one, has no order to trust. Among those, only ports in the same place share a position.
	whole := only(layouts, func(l layout) bool { return !l.mayLackPorts })
	var otherPlaces []string
	for _, l := range layouts {
		if l.mayLackPorts && l.fullest(whole) == nil {
			otherPlaces = append(otherPlaces, l.places...)
		}
	}
	otherPlaces = slices.Compact(slices.Sorted(slices.Values(otherPlaces)))

	positions, nodesOfSize = map[*End]position{}, map[int][]string{}
	for _, l := range layouts {
		full := l.fullest(whole)
		if full == nil {
			full = otherPlaces
		}
		nodesOfSize[len(full)] = append(nodesOfSize[len(full)], l.node)
		for i, e := range l.ends {
			positions[e] = position{index: slices.Index(full, l.places[i]), of: len(full)}
		}
	}
	return positions, nodesOfSize
}

// railsOf returns the rails of one family. A port goes to the rail of its subnet, and otherwise to that of its position.
func railsOf(layouts []layout) []*rail {
	positions, nodesOfSize := positionsOf(layouts)
	namesARail := railSubnets(layouts)
	subnetsAt := map[position][]netip.Prefix{}
	for _, l := range layouts {
		for _, e := range only(l.ends, func(e *End) bool { return namesARail[e.Subnet] }) {
			subnetsAt[positions[e]] = append(subnetsAt[positions[e]], e.Subnet)
		}
	}
	usualSubnetAt := map[position]netip.Prefix{}
	for at, subnets := range subnetsAt {
		usualSubnetAt[at] = commonest(subnets)
	}

	var rails []*rail
	bySubnet, byPosition := map[netip.Prefix]*rail{}, map[position]*rail{}
	for _, l := range layouts {
		for _, e := range l.ends {
			subnet := usualSubnetAt[positions[e]] // for a port without an address, or in a small subnet of its own leaf
			if namesARail[e.Subnet] {
				subnet = e.Subnet
			}
			if subnet.IsValid() {
				e.rail = railFor(subnet, bySubnet)
			} else {
				e.rail = railFor(positions[e], byPosition)
			}
			if len(e.rail.ends) == 0 {
				e.rail.subnet = subnet
				rails = append(rails, e.rail)
			}
			e.rail.ends = append(e.rail.ends, e)
		}
	}

	usual := map[*rail]position{}
	for _, r := range rails {
		usual[r] = r.usualPosition(positions)
		r.portsEach = usual[r].of
		r.lacking = r.lackingAmong(nodesOfSize[usual[r].of])
	}
	slices.SortStableFunc(rails, func(a, b *rail) int {
		return cmp.Or(cmp.Compare(usual[b].of, usual[a].of), cmp.Compare(usual[a].index, usual[b].index))
	})
	return rails
}

// railFor returns the rail with a key, and adds it if it is new.
func railFor[K comparable](key K, rails map[K]*rail) *rail {
	if rails[key] == nil {
		rails[key] = &rail{}
	}
	return rails[key]
}

// railSubnets returns the subnets in which most nodes have exactly one port.
// A subnet for each leaf or adapter names no rail, and neither does one subnet for all rails.
func railSubnets(layouts []layout) map[netip.Prefix]bool {
	nodesWithOne := map[netip.Prefix]int{}
	for _, l := range layouts {
		ports := map[netip.Prefix]int{}
		for _, e := range l.ends {
			ports[e.Subnet]++
		}
		for subnet, n := range ports {
			if n == 1 && subnet.IsValid() {
				nodesWithOne[subnet]++
			}
		}
	}
	namesARail := map[netip.Prefix]bool{}
	for subnet, nodes := range nodesWithOne {
		namesARail[subnet] = isMost(nodes, len(layouts))
	}
	return namesARail
}

// isMost reports whether a part is more than half of the whole.
func isMost(part, whole int) bool { return 2*part > whole }

func (r *rail) usualPosition(positions map[*End]position) position {
	var all []position
	for _, e := range r.ends {
		all = append(all, positions[e])
	}
	return commonest(all)
}

// lackingAmong returns those of some alike nodes that have no port on the rail, if most of them have one.
func (r *rail) lackingAmong(nodes []string) []string {
	hasPort := map[string]bool{}
	for _, e := range r.ends {
		hasPort[e.Node] = true
	}
	lacking := only(nodes, func(node string) bool { return !hasPort[node] })
	if !isMost(len(nodes)-len(lacking), len(nodes)) {
		return nil
	}
	return lacking
}
