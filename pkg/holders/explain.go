package holders

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// Explain returns the report of a node in a state, with its holders and its slots in use.
//
// It asks kubelet's pod-resources API. Without that API it goes by the stored files, which keep
// a pod that has ended until the next pod comes. If there is no checkpoint either, the slots in use stay unknown.
func (f *Finder) Explain(state report.State) report.Explanation {
	list, err := f.runningWithin(0)
	isExact := err == nil
	if !isExact {
		list, _ = f.Stored() // only root can read the checkpoint, and it changes no Healthy slot
	}

	r := state.Explain()
	held := list.HeldSlots()
	slotsAreKnown := isExact || list.FromCheckpoint
	for i, p := range r.Pools {
		if slotsAreKnown && slices.Contains(p.APIs, config.DevicePlugin) {
			r.Pools[i].SlotsInUse = new(len(held[p.Resource]))
			r.Pools[i].AtMost = !isExact
		}
	}

	health := state.Health()
	for _, h := range list.On(state.Snapshot).Holders {
		if state.Snapshot.Pool(h.Record.Resource) == nil {
			continue // the resource is another plugin's
		}
		who := report.Holder{Namespace: h.Pod.Namespace, Pod: h.Pod.Name, PodUID: h.Pod.UID, Container: h.Container, Claim: h.Claim}
		r.Holders = append(r.Holders, state.WithGrant(who, h.ID(), h.Record, health))
	}
	return r
}
