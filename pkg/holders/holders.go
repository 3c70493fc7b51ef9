// Package holders is the one place that knows which containers hold which grants.
//
// kubelet's call of Allocate names no pod, so the list is put together from these:
//
//   - kubelet's checkpoint has each pod's UID, its slots and its record. It can still list a pod that has ended.
//   - The CDI spec of a claim has the claim's record.
//   - kubelet's pod-resources API has the names of the pods that are running, with their slots and claims.
//   - The GID tables of the adapters have the addresses of running pods.
//
// A holder that is known only from the first two may have ended. It keeps
// its CDI names defined, but it must refuse no edit and change no condition.
package holders

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Pod names one. Each field is empty if it is unknown.
type Pod struct{ Namespace, Name, UID string }

// A Holder is one container with its grant from one pool.
type Holder struct {
	Pod       Pod
	Container string
	// Slots are those of a grant through the device plugin. They are in order of their IDs.
	Slots []Slot
	// Claim is set for a grant through DRA. The containers that share a claim have the same.
	Claim  grant.ClaimID
	Record grant.Record
}

// ID tells a holder from those that come after it. It is that of the claim, or else the pod's UID.
func (h Holder) ID() string { return cmp.Or(string(h.Claim), h.Pod.UID) }

// A Slot is one ID that kubelet has given to a container.
type Slot struct {
	ID string
	// NUMANode is the hint that the slot had then, or [slot.NoNUMANode].
	NUMANode int
}

// A List has the holders of every resource on the node. It may be shared, so do not change it.
type List struct {
	Holders []Holder
	// Complete tells that no pod holds a CDI name which the list lacks.
	Complete bool
	// FromCheckpoint tells that the slots were read from kubelet's checkpoint. It is false if there is no such file.
	FromCheckpoint bool
}

// WithSlots returns the holders that have exactly these slots of a resource.
// There can be several, since an init container hands its slots on to the next container.
func (l List) WithSlots(resource string, ids []string) []Holder {
	ids = slices.Sorted(slices.Values(ids))
	hasID := func(s Slot, id string) bool { return s.ID == id }
	var found []Holder
	for _, h := range l.Holders {
		if h.Record.Resource == resource && slices.EqualFunc(h.Slots, ids, hasID) {
			found = append(found, h)
		}
	}
	return found
}

// HeldSlots returns the slots that are held, by resource. Each is a range of one ID, and is there once.
func (l List) HeldSlots() map[string][]slot.Range {
	byResource := map[string][]Slot{}
	for _, h := range l.Holders {
		byResource[h.Record.Resource] = append(byResource[h.Record.Resource], h.Slots...)
	}
	held := map[string][]slot.Range{}
	for resource, slots := range byResource {
		slices.SortFunc(slots, byID)
		for _, s := range slices.CompactFunc(slots, func(a, b Slot) bool { return a.ID == b.ID }) {
			if prefix, n, ok := slot.Split(s.ID); ok { // other plugins have IDs of other forms
				held[resource] = append(held[resource], slot.Range{Prefix: prefix, First: n, End: n + 1, NUMANode: s.NUMANode})
			}
		}
	}
	return held
}

func byID(a, b Slot) int { return strings.Compare(a.ID, b.ID) }

// ClaimedDevices counts, by resource, the devices that claims hold. A device counts once for each claim that has it.
func (l List) ClaimedDevices() map[string]int {
	type claimedDevice struct {
		claim grant.ClaimID
		name  string
	}
	counts, counted := map[string]int{}, map[claimedDevice]bool{}
	for _, h := range l.Holders {
		if h.Claim == "" {
			continue
		}
		for _, name := range h.Record.DeviceNames {
			if device := (claimedDevice{h.Claim, name}); !counted[device] {
				counted[device] = true
				counts[h.Record.Resource]++
			}
		}
	}
	return counts
}

// CDINames returns each name that a holder needs to be defined.
func (l List) CDINames() map[string]bool {
	names := map[string]bool{}
	for _, h := range l.Holders {
		for _, name := range h.Record.CDINames() {
			names[name] = true
		}
	}
	return names
}

// ByHookName returns, for each CDI name of the hook, the sorted IDs of its holders.
func (l List) ByHookName() map[string][]string {
	ids := map[string][]string{}
	for _, h := range l.Holders {
		for _, name := range h.Record.HookNames {
			ids[name] = append(ids[name], h.ID())
		}
	}
	for name := range ids {
		slices.Sort(ids[name])
		ids[name] = slices.Compact(ids[name])
	}
	return ids
}

// HasHooks reports whether any holder needs the hook.
func (l List) HasHooks() bool {
	return slices.ContainsFunc(l.Holders, func(h Holder) bool { return len(h.Record.HookNames) > 0 })
}

// On returns the list with the keys and the names that each holder's adapters have in a snapshot.
func (l List) On(snapshot *pool.Snapshot) List {
	l.Holders = slices.Clone(l.Holders)
	for i, h := range l.Holders {
		if len(h.Record.Adapters) == 0 { // the checkpoint may have no record, or may be unreadable
			h.Record.Adapters = snapshot.AdaptersOfSlots(h.Record.Resource, h.slotIDs())
		}
		l.Holders[i].Record.Adapters = snapshot.AdaptersOf(h.Record)
	}
	return l
}

func (h Holder) slotIDs() []string {
	ids := make([]string, len(h.Slots))
	for i, s := range h.Slots {
		ids[i] = s.ID
	}
	return ids
}
