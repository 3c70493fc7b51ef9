package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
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

// layOutSlots gives the device plugin's view of the pool, with at most room live
// slots. It returns how many there are.
func (p *Pool) layOutSlots(prev *Pool, in Input, room int, now time.Time) int {
	count := func() int {
		healthy, unhealthy := slot.Count(p.Slots)
		return healthy + unhealthy
	}
	if p.Slots = p.ranges(true); !slot.Fits(p.Slots) || count() > room {
		p.Slots = p.ranges(false)
	}
	switch {
	case !slot.Fits(p.Slots):
		p.refuse(fmt.Sprintf("with %d devices the list of slots would pass kubelet's limit of 4 MiB: the largest rdmaHcaMax that fits is %d",
			len(p.Members), slot.MostThatFit(p.Slots)))
	case count() > room:
		p.refuse(fmt.Sprintf("with its %d slots the node would have more than the limit of %d: lower rdmaHcaMax", count(), config.MaxSlots))
	}
	live := count()
	if until := in.KubeletStart.Add(ReadmissionTime); now.Before(until) && until.Sub(now) <= ReadmissionTime+time.Second {
		p.spare(in.Readmitted[p.Config.Resource()], until)
	}
	var held []slot.Range
	if p.Config.NUMAHints {
		held = in.Held[p.Config.Resource()]
	}
	p.keepWithdrawn(cmp.Or(prev, &Pool{}), held, now)
	return live
}

func (p *Pool) refuse(message string) {
	p.failThrough(config.DevicePlugin, TooManySlots, message)
	p.Slots = nil
}

// ranges returns the slots of the members and, if asked, of each device that the pool has had.
func (p *Pool) ranges(withFormer bool) []slot.Range {
	if p.Config.Slots == 0 || len(p.memory.Devices) == 0 || !p.Config.Allows(config.DevicePlugin) {
		return nil
	}
	numaNodes := p.numaNodes()
	if !p.Config.PerDevice {
		if len(numaNodes) > 1 {
			p.warn(`numaHints has no effect, since the pool spans NUMA nodes: use "allocationMode": "perDevice", or a pool for each of numaNodes`)
		}
		r := slot.Range{End: p.Config.Slots, Healthy: p.Problem(config.DevicePlugin).Cause == "", NUMANode: slot.NoNUMANode}
		if len(numaNodes) == 1 {
			r.NUMANode = numaNodes[0]
		}
		return []slot.Range{r}
	}
	var list []slot.Range
	for _, key := range slices.Sorted(maps.Keys(p.memory.Devices)) {
		r := slot.Range{Prefix: slotPrefix(key), End: p.Config.Slots, NUMANode: slot.NoNUMANode}
		if m := p.bySlotPrefix[r.Prefix]; m != nil {
			r.Healthy = p.Serves(config.DevicePlugin, *m)
		} else if !withFormer {
			continue
		}
		if len(numaNodes) > 0 {
			if r.NUMANode = p.memory.Devices[key].NUMANode; r.NUMANode < 0 {
				r.NUMANode = numaNodes[0] // a former member's Unhealthy slots need some hint too
			}
		}
		list = append(list, r)
	}
	return list
}

// numaNodes returns the NUMA nodes of the members, or of the former members if there
// is none. It returns nil for a pool without hints. Hints are all or nothing:
// beside slots with a hint, one without matches no pod.
func (p *Pool) numaNodes() []int {
	if !p.Config.NUMAHints {
		return nil
	}
	var numaNodes []int
	for _, r := range p.memory.Devices {
		if r.Member || len(p.Members) == 0 {
			numaNodes = append(numaNodes, r.NUMANode)
		}
	}
	slices.Sort(numaNodes)
	if numaNodes[0] < 0 {
		p.warn("numaHints has no effect, since the NUMA node of a device is unknown")
		return nil
	}
	return slices.Compact(numaNodes)
}

// keepWithdrawn adds the IDs that have just left the list, and those that pods
// hold: with hints, kubelet looks up each held ID without a check.
func (p *Pool) keepWithdrawn(prev *Pool, held []slot.Range, now time.Time) {
	listed := map[string][]slot.Range{}
	room := slot.MaxListBytes
	for _, r := range p.Slots {
		listed[r.Prefix] = append(listed[r.Prefix], r)
		room -= r.Bytes()
	}
	keep := func(l lingering) bool {
		// Live ranges run on from 0, earlier ones do not overlap, and a held one is one ID.
		for _, r := range listed[l.Prefix] {
			if r.First <= l.First {
				l.First = max(l.First, r.End)
			}
		}
		l.Healthy = false
		l.NUMANode = p.matchingHint(l.NUMANode)
		if l.First >= l.End || l.Bytes() > room {
			return false
		}
		room -= l.Bytes()
		p.Slots = append(p.Slots, l.Range)
		p.lingering = append(p.lingering, l)
		return true
	}

	var withdrawn []lingering
	for _, r := range prev.Slots[:len(prev.Slots)-len(prev.lingering)] {
		withdrawn = append(withdrawn, lingering{r, now.Add(lingerTime)})
	}
	for _, l := range append(withdrawn, prev.lingering...) {
		if now.Before(l.until) && keep(l) {
			listed[l.Prefix] = append(listed[l.Prefix], p.Slots[len(p.Slots)-1])
		}
	}
	seen := make(map[string]bool, len(held))
	for _, r := range held {
		if id := r.ID(r.First); !seen[id] {
			seen[id] = true
			keep(lingering{Range: r})
		}
	}
}

// matchingHint keeps the list from mixing slots with and without a hint.
func (p *Pool) matchingHint(numaNode int) int {
	if len(p.Slots) > 0 && (numaNode == slot.NoNUMANode || p.Slots[0].NUMANode == slot.NoNUMANode) {
		return p.Slots[0].NUMANode
	}
	return numaNode
}
