package kubectl

// This file chooses the partners for --node.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// keepOnlyPartners keeps the node of --node, and three partners. Those can blame one of its ports even if one of them has a fault too.
func (r *testRun) keepOnlyPartners(exists bool) error {
	at := slices.IndexFunc(r.nodes, func(n *testNode) bool { return n.Name == r.Focus })
	switch {
	case at < 0 && exists:
		return fmt.Errorf("the node %s has none of these pools", wording.Quote(r.Focus))
	case at < 0 && r.filter.selector != "":
		return fmt.Errorf("no node %s matches %s", wording.Quote(r.Focus), wording.Quote(r.filter.selector))
	case at < 0:
		return fmt.Errorf("there is no node %s", wording.Quote(r.Focus))
	}
	focus := r.nodes[at]
	if focus.Untested != "" {
		r.nodes = []*testNode{focus}
		return nil
	}

	candidates := slices.DeleteFunc(r.activeNodes(), func(n *testNode) bool { return n == focus })
	const leastToBlameAPort = 2
	if i := slices.IndexFunc(r.nodes, func(n *testNode) bool { return n.Untested != "" }); i >= 0 && len(candidates) < leastToBlameAPort {
		r.notes = append(r.notes, fmt.Sprintf("Too few nodes can be partners. For example, %s cannot, since %s.", r.nodes[i].Name, r.nodes[i].Untested))
	}
	r.nodes = append([]*testNode{focus}, r.bestPartners(at, candidates)...)
	return nil
}

// bestPartners returns up to three of the candidates, for the node with the index at.
func (r *testRun) bestPartners(at int, candidates []*testNode) []*testNode {
	// A cost has one entry for each thing that makes a worse partner, with the gravest first.
	focus, costs, distances := r.nodes[at], map[*testNode][]int{}, map[*testNode]int{}
	for i, n := range r.nodes {
		isUnlike := len(n.adapters) != len(focus.adapters) || len(n.requests) != len(focus.requests)
		costs[n] = []int{len(n.report.Problems), oneIf(isUnlike), oneIf(n.isCordoned)}
		distances[n] = max(i-at, at-i)
	}

	// Neighbouring names mostly share a leaf. One partner is far away, so that the node is not judged by a single leaf.
	const nearest, farthest = 1, -1
	var partners []*testNode
	for _, sign := range []int{nearest, nearest, farthest} {
		if len(candidates) > 0 {
			best := slices.MinFunc(candidates, func(a, b *testNode) int {
				return cmp.Or(slices.Compare(costs[a], costs[b]), sign*cmp.Compare(distances[a], distances[b]))
			})
			partners = append(partners, best)
			candidates = slices.DeleteFunc(candidates, func(n *testNode) bool { return n == best })
		}
	}
	return partners
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
