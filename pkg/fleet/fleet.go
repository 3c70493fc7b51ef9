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
	// IsPart tells that the user has chosen only some nodes.
	IsPart bool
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
	anyNodeServes := slices.ContainsFunc(kinds, kind.servesAnyPool)
	status := Status{Version: statusVersion, Pools: []Pool{}, Kinds: []Kind{}, Findings: []Finding{}}

	var all []*node
	var splits []string
	for _, k := range kinds {
		problems := k.problems(f.Time, anyNodeServes)
		differences, splitsOfKind := k.differences(pools, problems, f.IsRollingOut)
		status.Kinds = append(status.Kinds, k.summary())
		status.Findings = append(status.Findings, slices.Concat(problems, differences, k.unknowns(f.Time))...)
		splits = append(splits, splitsOfKind...)
		all = append(all, k.nodes...)
	}
	status.Findings = append(status.Findings, sharedAddresses(all)...)
	for _, unknown := range f.Unknowns {
		status.Findings = append(status.Findings, Finding{Level: Unknown, Message: unknown, topic: unknown})
	}
	isSilentlyEmpty := !anyNodeServes && !status.Has(Problem) && !status.Has(Unknown)
	if isSilentlyEmpty && !f.IsPart && slices.ContainsFunc(all, (*node).hasAdapters) {
		status.Findings = append(status.Findings, noPoolServes)
	}
	slices.SortStableFunc(status.Findings, byImportance)

	var shortfalls []string
	for _, name := range pools {
		sum, note := summarizePool(name, kinds, status.Findings)
		status.Pools = append(status.Pools, sum)
		shortfalls = append(shortfalls, note)
	}
	notes := slices.Concat(shortfalls, splits, notesOnKinds(kinds, pools, status.Findings), notesOnSources(f, all))
	status.Notes = append([]string{}, only(notes, func(note string) bool { return note != "" })...)
	return status
}

// noPoolServes is the result of a typo in each pool's selectors. No node can tell that, since a node need not have a pool.
var noPoolServes = Finding{
	Level: Problem, Reason: "NoPoolServes", topic: "NoPoolServes",
	Message: `nodes have adapters, and no pool takes pods on any node: "kubectl rdma explain NODE" tells why each adapter is left out`,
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
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.order, b.order), rdma.CompareNames(a.Node, b.Node))
}
