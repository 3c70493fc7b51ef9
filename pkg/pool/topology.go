package pool

import (
	"cmp"
	"slices"
	"strconv"
)

// A branch is a part of the machine: all of it, a NUMA node, a root complex, a
// bridge or a device.
type branch struct {
	name     string
	children []*branch
	device   *candidate
	// fixed marks a device that is in the answer already.
	fixed bool
}

// numaDepth is the depth of the branches that are NUMA nodes.
const numaDepth = 1

// A pick is a set of devices below a branch.
type pick struct {
	// possible is false for a set that leaves out a fixed device.
	possible bool

	// These are the costs, with the most important first. Less is better.
	numaNodes int
	// use is minus the number of free slots.
	use int
	// distance sums the hops between each two devices of the final answer.
	distance int

	// A pick is one device, or the two picks that it was combined from, or empty.
	device      *candidate
	left, right *pick
}

// closest returns the n of the open devices that go best with the fixed ones, or all if there are no more than n.
//
// Each cost is a sum over the branches, and a branch's part depends only on how many devices are picked below it.
// So the best pick for a branch follows from the best picks for its children. That is exact, and tries few subsets.
func closest(open, fixed []*candidate, n int) []*candidate {
	if n >= len(open) {
		return open
	}
	machine := &branch{}
	for _, c := range open {
		machine.insert(c, false)
	}
	for _, c := range fixed {
		machine.insert(c, true)
	}
	total := n + len(fixed)
	picked := machine.best(total, 0)[total].devices(nil)
	return slices.DeleteFunc(slices.Clone(open), func(c *candidate) bool { return !slices.Contains(picked, c) })
}

// insert puts a device at the end of its path: the NUMA node, and then each bridge.
func (b *branch) insert(c *candidate, fixed bool) {
	d := c.member.Device
	for _, name := range append([]string{strconv.Itoa(d.NUMANode)}, d.PCI.Bridges...) {
		i := slices.IndexFunc(b.children, func(child *branch) bool { return child.name == name })
		if i < 0 {
			i = len(b.children)
			b.children = append(b.children, &branch{name: name})
		}
		b = b.children[i]
	}
	b.children = append(b.children, &branch{device: c, fixed: fixed})
}

// best returns the best pick of each size, indexed by that size. total is the size of the final answer.
func (b *branch) best(total, depth int) []pick {
	picks := []pick{{possible: !b.fixed}}
	if b.device != nil {
		picks = append(picks, pick{possible: true, use: -len(b.device.free), device: b.device})
	}
	for _, child := range b.children {
		picks = combine(picks, child.best(total, depth+1), total)
	}
	for k := 1; k < len(picks); k++ {
		picks[k].distance += k * (total - k) // the pairs whose path leaves this branch
		if depth == numaDepth {
			picks[k].numaNodes++
		}
	}
	return picks
}

// combine returns the best pick of each size from two branches together.
// In a tie the left side wins, which has the devices with the lower names.
func combine(left, right []pick, total int) []pick {
	picks := make([]pick, min(len(left)+len(right)-1, total+1))
	for j := range right {
		for i := range left[:min(len(left), len(picks)-j)] {
			l, r := &left[i], &right[j]
			sum := pick{
				possible: l.possible && r.possible, left: l, right: r,
				numaNodes: l.numaNodes + r.numaNodes, use: l.use + r.use, distance: l.distance + r.distance,
			}
			best := &picks[i+j]
			isBetter := !best.possible || sum.cheaper(best)
			if sum.possible && isBetter {
				*best = sum
			}
		}
	}
	return picks
}

func (p *pick) cheaper(other *pick) bool {
	return cmp.Or(p.numaNodes-other.numaNodes, p.use-other.use, p.distance-other.distance) < 0
}

// devices appends the pick's devices to a list.
func (p *pick) devices(into []*candidate) []*candidate {
	switch {
	case p.device != nil:
		return append(into, p.device)
	case p.left != nil:
		return p.right.devices(p.left.devices(into))
	}
	return into
}
