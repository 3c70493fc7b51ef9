package pool

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// layOutSlots sets the list that the device plugin gives to kubelet. prev is the same pool in the previous
// snapshot, or nil. It returns how many of the node's slots the pool takes, which is at most room.
func (p *Pool) layOutSlots(prev *Pool, in Input, room int, now time.Time) int {
	resource := p.Config.Resource()
	numaNodes, warning := p.numaHints()
	if warning != "" {
		p.Warnings = append(p.Warnings, warning)
	}

	live := p.ranges(numaNodes, withFormerMembers)
	if p.checkSize(live, room).Exists() {
		live = p.ranges(numaNodes, onlyMembers)
	}
	if problem := p.checkSize(live, room); problem.Exists() {
		p.apiProblems[config.DevicePlugin] = problem
		live = nil
	}

	if until, isReadmitting := readmissionEnds(in.KubeletStart, now); isReadmitting {
		spared := p.spare(live, in.Readmitted[resource])
		if !slices.Equal(spared, live) {
			p.deadlines = append(p.deadlines, until)
		}
		live = spared
	}

	var held []slot.Range
	if p.Config.NUMAHints {
		held = in.Held[resource] // with hints, kubelet looks up each held ID without a check
	}
	p.setSlots(live, lingeringSlots(live, prev, held, now))
	return countSlots(live)
}

func (p *Pool) setSlots(live []slot.Range, lingering []lingering) {
	p.Slots, p.lingering = live, lingering
	for _, l := range lingering {
		p.Slots = append(p.Slots, l.Range)
	}
}

func countSlots(list []slot.Range) int {
	healthy, unhealthy := slot.Count(list)
	return healthy + unhealthy
}

// checkSize tells why a list is too long for kubelet, or for the room that is left on the node.
func (p *Pool) checkSize(list []slot.Range, room int) Problem {
	problem := Problem{Cause: TooManySlots, Subject: p.Config.Resource()}
	switch {
	case !slot.Fits(list):
		problem.Fact = fmt.Sprintf("with %d devices the list of slots would pass kubelet's limit of 4 MiB", len(p.Members))
		problem.Fix = fmt.Sprintf("the largest rdmaHcaMax that fits is %d", slot.MostThatFit(list))
	case countSlots(list) > room:
		problem.Fact = fmt.Sprintf("with its %d slots the node would have more than the limit of %d", countSlots(list), config.MaxSlots)
		problem.Fix = "lower rdmaHcaMax"
	default:
		return Problem{}
	}
	return problem
}

// A scope tells whose slots a perDevice pool lists.
type scope int

const (
	onlyMembers scope = iota
	// withFormerMembers also lists the slots of each device that the pool has had, as Unhealthy.
	withFormerMembers
)

// hasSlots is false until the pool has had a device.
func (p *Pool) hasSlots() bool {
	return p.Config.Slots > 0 && len(p.memory.Devices) > 0 && p.Config.Allows(config.DevicePlugin)
}

// ranges returns the pool's slots. numaNodes is empty if they get no hints.
func (p *Pool) ranges(numaNodes []int, listed scope) []slot.Range {
	if !p.hasSlots() {
		return nil
	}
	if !p.Config.PerDevice {
		r := slot.Range{End: p.Config.Slots, Healthy: !p.Problem(config.DevicePlugin).Exists(), NUMANode: slot.NoNUMANode}
		if len(numaNodes) > 0 {
			r.NUMANode = numaNodes[0]
		}
		return []slot.Range{r}
	}

	var list []slot.Range
	for _, key := range slices.Sorted(maps.Keys(p.memory.Devices)) {
		member := p.bySlotPrefix[slotPrefix(key)]
		if member == nil && listed == onlyMembers {
			continue
		}
		list = append(list, slot.Range{
			Prefix:   slotPrefix(key),
			End:      p.Config.Slots,
			Healthy:  member != nil && p.Serves(config.DevicePlugin, *member),
			NUMANode: hintFor(p.memory.Devices[key], numaNodes),
		})
	}
	return list
}

// hintFor returns the NUMA hint for the slots of one device.
func hintFor(r deviceMemory, numaNodes []int) int {
	switch {
	case len(numaNodes) == 0:
		return slot.NoNUMANode
	case r.NUMANode < 0:
		return numaNodes[0] // the Unhealthy slots of a former member need some hint too
	}
	return r.NUMANode
}

// numaHints returns the NUMA nodes of the members, or of the former members if the pool is empty.
// It returns none if the slots get no hints, with a warning if the pool asks for hints.
//
// Either all slots have a hint, or none has. Beside slots with a hint, kubelet gives no pod a slot without one.
func (p *Pool) numaHints() (numaNodes []int, warning string) {
	if !p.Config.NUMAHints || !p.hasSlots() {
		return nil, ""
	}
	for _, r := range p.memory.Devices {
		if r.Member || len(p.Members) == 0 {
			numaNodes = append(numaNodes, r.NUMANode)
		}
	}
	slices.Sort(numaNodes)
	numaNodes = slices.Compact(numaNodes)
	if numaNodes[0] < 0 {
		return nil, "numaHints has no effect, since the NUMA node of a device is unknown"
	}
	if len(numaNodes) > 1 && !p.Config.PerDevice {
		return nil, "numaHints has no effect, since the pool spans NUMA nodes: " +
			`use "allocationMode": "perDevice", or a pool for each of numaNodes`
	}
	return numaNodes, ""
}
