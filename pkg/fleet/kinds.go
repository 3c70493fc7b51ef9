package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// leastToCompare is the fewest nodes of which one can differ from most.
const leastToCompare = 3

// A kind is a group of nodes that should be alike. Its nodes are in natural order of their names.
type kind struct {
	name  string
	nodes []*node
}

// groupByKind returns the kinds, with the largest first. It leaves out the nodes that have nothing to do with the plugin.
func groupByKind(nodes []Node, pools []string) []kind {
	byName := map[string][]*node{}
	for _, given := range nodes {
		n := newNode(given)
		name := n.kindName(pools)
		byName[name] = append(byName[name], n)
	}

	var kinds []kind
	for name, members := range byName {
		members = withoutStrangers(members, pools)
		slices.SortFunc(members, func(a, b *node) int { return rdma.CompareNames(a.Name, b.Name) })
		if len(members) > 0 {
			kinds = append(kinds, kind{name: name, nodes: members})
		}
	}
	slices.SortFunc(kinds, func(a, b kind) int {
		return cmp.Or(cmp.Compare(len(b.nodes), len(a.nodes)), strings.Compare(a.name, b.name))
	})
	return kinds
}

// kindName is the node's label, or else its model, or else made of its pools.
func (n *node) kindName(pools []string) string {
	if name := cmp.Or(n.Label, n.report.Model); name != "" {
		return name
	}
	if own := only(pools, n.hasPool); len(own) > 0 {
		return "nodes with " + strings.Join(own, " and ")
	}
	if n.hasReport() {
		return "nodes with no pool"
	}
	return "nodes that tell nothing"
}

// withoutStrangers leaves out the nodes that show no sign of the plugin, such as those that its nodeSelector
// leaves out. If most nodes with their label have a pool, they stay, since they should have it too.
func withoutStrangers(nodes []*node, pools []string) []*node {
	hasAnyPool := func(n *node) bool { return slices.ContainsFunc(pools, n.hasPool) }
	mostHaveAPool := len(nodes) >= leastToCompare && 2*len(only(nodes, hasAnyPool)) > len(nodes)
	if mostHaveAPool {
		return nodes
	}
	return only(nodes, func(n *node) bool {
		return n.hasReport() || n.Gap.Exists() || len(n.Conditions) > 0 || hasAnyPool(n)
	})
}

func (k kind) withReports() []*node { return only(k.nodes, (*node).hasReport) }

func (k kind) servesAnyPool() bool {
	return slices.ContainsFunc(k.nodes, func(n *node) bool { return slices.ContainsFunc(n.report.Pools, TakesPods) })
}

func (k kind) summary() Kind {
	summary := Kind{Name: k.name}
	for _, n := range k.nodes {
		summary.Nodes = append(summary.Nodes, n.Name)
	}
	counts := tally[int]{}
	for _, n := range k.withReports() {
		counts[len(n.adapters())]++
	}
	if len(counts) > 0 {
		summary.Adapters = new(counts.mostCommon())
	}
	return summary
}

// A tally counts how many nodes have each value.
type tally[T cmp.Ordered] map[T]int

// mostCommon returns the greatest of the values that are most common. The tally must not be empty.
func (t tally[T]) mostCommon() T {
	return slices.MaxFunc(slices.Collect(maps.Keys(t)), func(a, b T) int {
		return cmp.Or(cmp.Compare(t[a], t[b]), cmp.Compare(a, b))
	})
}

// usual returns the value that more than half of at least three nodes have.
func (t tally[T]) usual() (value T, exists bool) {
	total := 0
	for _, count := range t {
		total += count
	}
	if total < leastToCompare {
		return value, false
	}
	value = t.mostCommon()
	return value, 2*t[value] > total
}
