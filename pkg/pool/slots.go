package pool

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// lingerTime is how long a withdrawn ID stays listed. kubelet may crash on an
// ID that vanishes during an allocation, and takes no Unhealthy one for a new pod.
const lingerTime = time.Second

// lingering is a range that is listed, Unhealthy, only for kubelet's sake.
type lingering struct {
	slot.Range
	// until is zero for an ID that stays because a pod holds it.
	until time.Time
}

func (p *Pool) layOutSlots(prev *Pool, held []slot.Range, now time.Time) {
	p.Slots = p.ranges()
	if !slot.Fits(p.Slots) {
		p.forgetLostDevices()
		p.Slots = p.ranges()
	}
	if !slot.Fits(p.Slots) {
		p.Refused = true
		p.Problem = fmt.Sprintf("with %d devices the list of slots would pass kubelet's limit of 4 MiB: the largest rdmaHcaMax that fits is %d",
			len(p.Members), slot.MostThatFit(p.Slots))
		p.Slots = nil
	}
	if !p.Config.NUMAHints {
		held = nil
	}
	p.keepWithdrawn(prev, held, now)
}

func (p *Pool) forgetLostDevices() {
	maps.DeleteFunc(p.known, func(_ string, r record) bool { return !r.member })
}

// ranges returns the slots of every device that the pool has had.
func (p *Pool) ranges() []slot.Range {
	switch {
	case p.Config.Slots == 0 || len(p.known) == 0:
		return nil
	case !p.Config.PerDevice:
		return []slot.Range{{End: p.Config.Slots, Healthy: p.Problem == "", NUMANode: p.commonNode()}}
	}
	hinted := p.Config.NUMAHints && p.nodesKnown()
	var list []slot.Range
	for _, key := range slices.Sorted(maps.Keys(p.known)) {
		r := slot.Range{Prefix: slotPrefix(key), End: p.Config.Slots, NUMANode: slot.NoNode}
		if m := p.bySlotPrefix[r.Prefix]; m != nil {
			r.Healthy = m.Usable && p.Problem == ""
		}
		if hinted {
			r.NUMANode = p.known[key].numaNode
		}
		list = append(list, r)
	}
	return list
}

// nodesKnown is all or nothing: beside slots with a hint, one without matches no pod.
func (p *Pool) nodesKnown() bool {
	for _, r := range p.known {
		if r.numaNode < 0 {
			p.warn("numaHints has no effect, since the NUMA node of a device is unknown")
			return false
		}
	}
	return true
}

// commonNode returns the hint for slots that each grant the whole pool.
func (p *Pool) commonNode() int {
	if !p.Config.NUMAHints || !p.nodesKnown() {
		return slot.NoNode
	}
	node := slot.NoNode
	for _, r := range p.known {
		if node != slot.NoNode && node != r.numaNode {
			p.warn(`numaHints has no effect, since the pool spans NUMA nodes: use "allocationMode": "perDevice", or a pool for each of numaNodes`)
			return slot.NoNode
		}
		node = r.numaNode
	}
	return node
}

func (p *Pool) warn(warning string) {
	if !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// keepWithdrawn adds the IDs that have just left the list, and those that pods
// hold: with hints, kubelet looks up each held ID without a check.
func (p *Pool) keepWithdrawn(prev *Pool, held []slot.Range, now time.Time) {
	var candidates []lingering
	for _, r := range prev.Slots[:len(prev.Slots)-len(prev.lingering)] {
		candidates = append(candidates, lingering{r, now.Add(lingerTime)})
	}
	for _, l := range prev.lingering {
		if now.Before(l.until) {
			candidates = append(candidates, l)
		}
	}
	for _, r := range held {
		candidates = append(candidates, lingering{Range: r})
	}

	listed := map[string][]slot.Range{}
	for _, r := range p.Slots {
		listed[r.Prefix] = append(listed[r.Prefix], r)
	}
	for _, l := range candidates {
		// Live ranges start at 0, earlier ones do not overlap, and a held one is one ID.
		for _, r := range listed[l.Prefix] {
			if r.First <= l.First {
				l.First = max(l.First, r.End)
			}
		}
		if l.First >= l.End {
			continue
		}
		l.Healthy, l.NUMANode = false, p.matchingHint(l.NUMANode)
		if slot.Fits(append(p.Slots, l.Range)) {
			p.Slots, p.lingering = append(p.Slots, l.Range), append(p.lingering, l)
			listed[l.Prefix] = append(listed[l.Prefix], l.Range)
		}
	}
}

// matchingHint keeps the list from mixing slots with and without a hint.
func (p *Pool) matchingHint(node int) int {
	if len(p.Slots) > 0 && (node == slot.NoNode || p.Slots[0].NUMANode == slot.NoNode) {
		return p.Slots[0].NUMANode
	}
	return node
}
