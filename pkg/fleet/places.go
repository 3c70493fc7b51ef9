package fleet

// The same adapter can have another name on each node, and another PCI address too, as in a cloud.
// So adapters are compared by their place: their position in the order of their PCI addresses.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A placed adapter is one with the node that it is in.
type placed struct {
	node *node
	report.Device
}

// adapters returns the node's physical devices, in the order of their places.
func (n *node) adapters() []report.Device {
	adapters := only(n.report.Devices, isPhysical)
	slices.SortStableFunc(adapters, func(a, b report.Device) int { return strings.Compare(locationOf(a), locationOf(b)) })
	return adapters
}

// locationOf returns a device's PCI address. A software device has none, and goes by its interface.
func locationOf(d report.Device) string { return cmp.Or(d.PCIAddress, strings.Join(d.Netdevs, " ")) }

func (n *node) locations() []string {
	var locations []string
	for _, d := range n.adapters() {
		locations = append(locations, locationOf(d))
	}
	return locations
}

// hasUnplacedAdapter reports whether an adapter is so stuck that not even its address is known.
func (n *node) hasUnplacedAdapter() bool {
	return slices.ContainsFunc(n.adapters(), func(d report.Device) bool { return d.PCIAddress == "" && d.IsStuck() })
}

// A layout has the usual location of the adapter in each place.
type layout []string

// layoutOf takes nodes that have the same number of adapters.
func layoutOf(nodes []*node) layout {
	var places []tally[string]
	for _, n := range nodes {
		for i, location := range n.locations() {
			if i == len(places) {
				places = append(places, tally[string]{})
			}
			places[i][location]++
		}
	}
	l := make(layout, len(places))
	for i, locations := range places {
		l[i] = locations.mostCommon()
	}
	return l
}

// emptyIn returns the locations at which a node lacks an adapter. isCertain is false
// if more are empty than the node lacks adapters, since its addresses have then moved.
func (l layout) emptyIn(n *node) (empty []string, isCertain bool) {
	locations := n.locations()
	empty = only(l, func(location string) bool { return !slices.Contains(locations, location) })
	lacking := max(0, len(l)-len(locations))
	return empty, len(empty) == lacking
}

// place returns the adapters of all nodes in each place.
func (l layout) place(nodes []*node) [][]placed {
	places := make([][]placed, len(l))
	for _, n := range nodes {
		for i, d := range l.adaptersByPlace(n) {
			places[i] = append(places[i], placed{node: n, Device: d})
		}
	}
	return places
}

// adaptersByPlace goes by the order of a node's adapters. In a node with more or fewer adapters, the
// order says nothing, so the addresses decide. If those have moved too, the adapters get no place.
func (l layout) adaptersByPlace(n *node) map[int]report.Device {
	adapters := n.adapters()
	if len(adapters) == len(l) {
		return maps.Collect(slices.All(adapters))
	}
	if _, isCertain := l.emptyIn(n); !isCertain {
		return nil
	}
	byPlace := map[int]report.Device{}
	for _, d := range adapters {
		if i := slices.Index(l, locationOf(d)); i >= 0 {
			byPlace[i] = d
		}
	}
	return byPlace
}

// A group is some nodes that should all have one layout.
type group struct {
	nodes  []*node
	layout layout
}

// groups returns the whole kind as one group. If no number of adapters has a majority, it returns a group for each number.
func (k kind) groups() []group {
	nodes := only(k.withReports(), func(n *node) bool { return !n.hasUnplacedAdapter() })
	counts, byCount := tally[int]{}, map[int][]*node{}
	for _, n := range nodes {
		count := len(n.adapters())
		counts[count]++
		byCount[count] = append(byCount[count], n)
	}
	if usual, exists := counts.usual(); exists {
		return []group{{nodes: nodes, layout: layoutOf(byCount[usual])}}
	}
	var groups []group
	for _, count := range slices.Sorted(maps.Keys(byCount)) {
		groups = append(groups, group{nodes: byCount[count], layout: layoutOf(byCount[count])})
	}
	return groups
}

// places returns the adapters in each place. It leaves out the places whose adapters are in no pool on any node.
func (g group) places() [][]placed {
	isUsed := func(p placed) bool { return p.node.isInAPool(p.Device) }
	return only(g.layout.place(g.nodes), func(place []placed) bool { return slices.ContainsFunc(place, isUsed) })
}
