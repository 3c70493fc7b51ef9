package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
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
	var all []*node
	for _, given := range nodes {
		all = append(all, newNode(given))
	}
	lookalikes := modelsByTrait(all, pools)
	byName := map[string][]*node{}
	for _, n := range all {
		name := cmp.Or(n.Label, n.report.Model, lookalikes.guess(n, pools), n.kindByPools(pools))
		byName[name] = append(byName[name], n)
	}

	var kinds []kind
	for name, members := range byName {
		members = withSignOfPlugin(members, pools)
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

// kindByPools names the kind of a node that has neither a label nor a model.
func (n *node) kindByPools(pools []string) string {
	if own := only(pools, n.hasPool); len(own) > 0 {
		return "nodes with " + strings.Join(own, " and ")
	}
	if n.hasReport() {
		return "nodes with no pool"
	}
	return "nodes with no report"
}

// traits describe a node without its model. The most exact description comes first.
func (n *node) traits(pools []string) []string {
	byPools := n.kindByPools(pools)
	if !n.hasReport() {
		return []string{byPools}
	}
	boards := tally[string]{"": 0} // a node may have no adapter in a pool
	for _, d := range only(n.adapters(), n.isInAPool) {
		boards[idsOf(d)+" "+d.BoardID]++
	}
	byBoard := byPools + ", " + boards.mostCommon()
	return []string{byBoard + ", " + strings.Join(n.locations(), " "), byBoard, byPools}
}

// A traitIndex has, for each trait, the models of the nodes with that trait.
type traitIndex map[string]map[string]bool

func modelsByTrait(nodes []*node, pools []string) traitIndex {
	index := traitIndex{}
	for _, n := range only(nodes, func(n *node) bool { return n.Label == "" && n.report.Model != "" }) {
		for _, trait := range n.traits(pools) {
			if index[trait] == nil {
				index[trait] = map[string]bool{}
			}
			index[trait][n.report.Model] = true
		}
	}
	return index
}

// guess returns the one model that looks like a node which cannot tell its own, or "".
// That keeps a kind together during an upgrade from 3488db8, and while some of its nodes do not answer.
func (index traitIndex) guess(n *node, pools []string) string {
	if n.report.Version > 0 {
		return ""
	}
	traits := n.traits(pools)
	if n.hasReport() {
		traits = traits[:len(traits)-1] // other cards in the same pools are a sign of another model
	}
	for _, trait := range traits {
		models := slices.Collect(maps.Keys(index[trait]))
		if len(models) == 1 {
			return models[0]
		}
	}
	return ""
}

// withSignOfPlugin leaves out the nodes that show no sign of the plugin, such as those that its nodeSelector
// leaves out. If most nodes of the kind have a pool, all stay, since the others should have it too.
func withSignOfPlugin(nodes []*node, pools []string) []*node {
	hasAnyPool := func(n *node) bool { return slices.ContainsFunc(pools, n.hasPool) }
	if isMajority(len(only(nodes, hasAnyPool)), len(nodes)) {
		return nodes
	}
	return only(nodes, func(n *node) bool {
		// Once a plugin is gone, kubelet goes on listing its pools, with no slots.
		listsAPool := slices.ContainsFunc(pools, n.lists)
		return n.hasReport() || n.Gap.Exists() || len(n.Conditions) > 0 || listsAPool
	})
}

func (k kind) withReports() []*node { return only(k.nodes, (*node).hasReport) }

func (k kind) servesAnyPool() bool {
	return slices.ContainsFunc(k.nodes, func(n *node) bool { return slices.ContainsFunc(n.report.Pools, report.Pool.TakesPods) })
}

func (k kind) summary() Kind {
	summary := Kind{Name: k.name, Nodes: namesOf(k.nodes)}
	counts := tally[int]{}
	for _, n := range k.withReports() {
		counts[len(n.adapters())]++
	}
	if len(counts) > 0 {
		summary.Adapters = new(counts.mostCommon())
	}
	return summary
}
