package pool

import (
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// lingerTime is how long a withdrawn ID stays listed. kubelet may crash on an ID that
// vanishes during an allocation. It gives no Unhealthy ID to a new pod, so after a moment the ID can go.
const lingerTime = time.Second

// lingering is a range that is listed, Unhealthy, only for kubelet's sake.
type lingering struct {
	slot.Range
	// until is zero for an ID that stays because a pod holds it.
	until time.Time
}

// lingeringSlots returns the IDs to list after the live ones: those that have just left the
// list of prev, and those that are held. prev may be nil. The whole list stays within kubelet's limit.
func lingeringSlots(live []slot.Range, prev *Pool, held []slot.Range, now time.Time) []lingering {
	list := newSlotList(live)
	for _, l := range withdrawnFrom(prev, now) {
		if added, ok := list.add(l); ok {
			list.listed[added.Prefix] = append(list.listed[added.Prefix], added)
		}
	}
	// A held range is one ID, so a set finds repeats. To search the listed ranges for them would take quadratic time.
	seen := make(map[string]bool, len(held))
	for _, r := range held {
		if id := r.ID(r.First); !seen[id] {
			seen[id] = true
			list.add(lingering{Range: r})
		}
	}
	return list.lingering
}

// withdrawnFrom returns the ranges that may need to linger: all that
// prev listed as live, and those of its lingering ranges that have not expired.
func withdrawnFrom(prev *Pool, now time.Time) []lingering {
	if prev == nil {
		return nil
	}
	var withdrawn []lingering
	wasLive := prev.Slots[:len(prev.Slots)-len(prev.lingering)]
	for _, r := range wasLive {
		withdrawn = append(withdrawn, lingering{Range: r, until: now.Add(lingerTime)})
	}
	withdrawn = append(withdrawn, prev.lingering...)
	return slices.DeleteFunc(withdrawn, func(l lingering) bool { return !now.Before(l.until) })
}

// A slotList collects the lingering ranges of one pool.
type slotList struct {
	lingering []lingering
	// listed holds the live and the withdrawn ranges by their prefix.
	listed map[string][]slot.Range
	// first is the first range of the whole list, or nil.
	first *slot.Range
	// room is the number of bytes that are left of kubelet's limit.
	room int
}

func newSlotList(live []slot.Range) *slotList {
	list := &slotList{listed: map[string][]slot.Range{}, room: slot.MaxListBytes}
	for _, r := range live {
		list.listed[r.Prefix] = append(list.listed[r.Prefix], r)
		list.room -= r.Bytes()
	}
	if len(live) > 0 {
		list.first = &live[0]
	}
	return list
}

// add appends the IDs of a range that are not listed yet, and returns them. It reports false if there is none, or no room.
func (list *slotList) add(l lingering) (slot.Range, bool) {
	// The listed IDs of a prefix start at 0 and have no gaps. So only the upper part of l can be new.
	for _, r := range list.listed[l.Prefix] {
		if r.First <= l.First {
			l.First = max(l.First, r.End)
		}
	}
	l.Healthy = false
	l.NUMANode = list.matchingHint(l.NUMANode)
	if l.First >= l.End || l.Bytes() > list.room {
		return slot.Range{}, false
	}
	list.room -= l.Bytes()
	list.lingering = append(list.lingering, l)
	if list.first == nil {
		list.first = &l.Range
	}
	return l.Range, true
}

// matchingHint returns a hint with which the list does not mix slots with a hint and slots without one.
func (list *slotList) matchingHint(numaNode int) int {
	if list.first == nil {
		return numaNode
	}
	if numaNode == slot.NoNUMANode || list.first.NUMANode == slot.NoNUMANode {
		return list.first.NUMANode
	}
	return numaNode
}
