package report

import (
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// WithGrant returns a holder with the resource, the devices and the problems of its grant.
// health is that of the state, and id is the holder's key in [Health.ByHolder].
func (s State) WithGrant(h Holder, id string, record grant.Record, health Health) Holder {
	h.Resource = record.Resource
	h.Devices = []string{}
	for _, a := range record.Adapters {
		h.Devices = append(h.Devices, wording.Valid(a.Name))
	}
	problems := slices.Concat(health.ProblemsOf(h.Container, record), health.ByHolder[id])
	h.Problems = publicProblems(s.Snapshot, problems)
	for i := range h.Problems {
		h.Problems[i].Condition = "" // a pod's problem changes no condition by itself
	}
	return h
}

// holdersOf returns a line for each named pod that holds devices of a pool.
func (r Explanation) holdersOf(resource string) string {
	var out strings.Builder
	for _, h := range r.Holders {
		if h.Resource == resource && h.Pod != "" {
			out.WriteString(wording.Wrap("  held by  ", h.Namespace+"/"+h.Pod+" ("+h.Container+"): "+strings.Join(h.Devices, ", ")))
		}
	}
	return out.String()
}
