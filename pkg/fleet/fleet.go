// Package fleet compares the reports of many nodes. One node cannot tell a missing
// card from a wrong config, but the other nodes of its kind can. It does no I/O.
//
//	reports, Nodes ─> kinds ─> problems, differences, unknowns ─> Status ─> text
package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A Fleet is all that could be learned of a cluster at one time.
type Fleet struct {
	Nodes []Node
	Time  time.Time
	// IsRollingOut tells that a DaemonSet of the plugin is replacing its pods.
	IsRollingOut bool
	// Unknowns tell what could not be learned of the cluster as a whole.
	Unknowns []string
}

// A Node is all that could be learned of one node.
type Node struct {
	Name string
	// Label is the value of the label that names the node's kind, or empty.
	Label string
	// Reports has one for each installation of the plugin that has answered.
	Reports []report.Explanation
	// Gap tells why a report is missing, or cannot be trusted. It is zero if the node has no pod of the plugin.
	Gap Gap
	// Pods has the names of the running pods of each holder, by [HolderKey]. It lacks the holders that were not looked up.
	Pods map[string][]string

	// The rest comes from the Node object. Slots has the extended resources.
	Slots      map[string]Slots
	Conditions []Condition
}

// A Gap tells why something could not be learned.
type Gap struct {
	// Cause has the same words on each node with that cause. Detail is particular to one node, and may be empty.
	Cause  string `json:"cause"`
	Detail string `json:"detail,omitempty"`
}

// Exists is false for the zero value.
func (g Gap) Exists() bool { return g.Cause != "" }

func (g Gap) String() string {
	if g.Detail == "" {
		return g.Cause
	}
	return g.Cause + ": " + g.Detail
}

// Slots are the capacity of a resource, and the part of it that kubelet has as healthy.
type Slots struct{ All, Healthy int64 }

// A Condition is one of the plugin's conditions on a Node.
type Condition struct {
	Type, Status, Reason, Message string
	Heartbeat                     time.Time
}

// Compare finds what is wrong in a fleet, and what differs between the nodes of each kind.
func Compare(f Fleet) Status {
	pools := poolNames(f.Nodes)
	kinds := groupByKind(f.Nodes, pools)
	status := Status{Version: statusVersion, Pools: []Pool{}, Kinds: []Kind{}, Findings: []Finding{}, Notes: []string{}}

	anyNodeServes := slices.ContainsFunc(kinds, kind.servesAnyPool)
	var all []*node
	for _, k := range kinds {
		problems := k.problems(f.Time, anyNodeServes)
		status.Kinds = append(status.Kinds, k.summary())
		status.Findings = slices.Concat(status.Findings, problems, k.differences(pools, problems, f.IsRollingOut), k.unknowns(f.Time))
		all = append(all, k.nodes...)
	}
	status.Findings = append(status.Findings, sharedAddresses(all)...)
	for _, unknown := range f.Unknowns {
		status.Findings = append(status.Findings, Finding{Level: Unknown, Message: unknown, topic: unknown})
	}
	slices.SortStableFunc(status.Findings, byImportance)

	for _, name := range pools {
		status.Pools = append(status.Pools, summarizePool(name, kinds))
	}
	if f.IsRollingOut {
		status.Notes = append(status.Notes, "A rollout of the plugin is under way, so its versions and configs are not compared.")
	}
	return status
}

// byImportance puts the faults of nodes first, and of those the ones that hurt pods.
func byImportance(a, b Finding) int {
	rank := func(f Finding) int {
		switch {
		case f.Level == Unknown:
			return 4
		case f.Level == Differs:
			return 3
		case f.Condition == report.ConfigOK:
			return 2
		case len(f.Pods) == 0:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.weight, b.weight), rdma.CompareNames(a.Node, b.Node))
}
