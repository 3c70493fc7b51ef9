package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A node is a [Node] with its reports joined into one.
type node struct {
	Node
	// report is zero if there is none.
	report report.Explanation
}

func newNode(n Node) *node { return &node{Node: n, report: Join(n.Reports)} }

// Join makes one report of those of several installations on a node. They all see the same devices.
func Join(reports []report.Explanation) report.Explanation {
	var joined report.Explanation
	for i, r := range reports {
		if r.Version == 0 {
			r.Problems, r.Holders = problemsOfOldReport(r), []report.Holder{}
		}
		if i == 0 {
			joined = r
			continue
		}
		joined.Pools = slices.Concat(joined.Pools, r.Pools)
		joined.Warnings = slices.Concat(joined.Warnings, r.Warnings)
		joined.Problems = slices.Concat(joined.Problems, r.Problems)
		joined.Holders = slices.Concat(joined.Holders, r.Holders)
		joined.ConfigHash += "+" + r.ConfigHash
	}
	return joined
}

// Essentials returns a report without the parts that no comparison reads. Those would take most of the memory of a large fleet.
func Essentials(r report.Explanation) report.Explanation {
	whole := node{report: r}
	r.Devices = only(r.Devices, func(d report.Device) bool { return isPhysical(d) || whole.isInAPool(d) })
	for i := range r.Devices {
		r.Devices[i].Files = nil
	}
	r.Pools = slices.Clone(r.Pools)
	for i := range r.Pools {
		p := &r.Pools[i]
		p.LeftOut, p.Warnings = nil, nil
		p.Members = slices.Clone(p.Members)
		for j, member := range p.Members {
			p.Members[j] = report.Verdict{Device: member.Device}
		}
	}
	return r
}

func (n *node) hasReport() bool { return len(n.Reports) > 0 }

func (n *node) hasAdapters() bool { return len(n.report.Devices) > 0 }

// pool returns zero if the node's report does not offer the pool.
func (n *node) pool(resource string) report.Pool {
	for _, p := range n.report.Pools {
		if p.Resource == resource && p.Offered {
			return p
		}
	}
	return report.Pool{}
}

// members returns the devices in a pool.
func (n *node) members(resource string) []report.Device {
	p := n.pool(resource)
	return only(n.report.Devices, func(d report.Device) bool { return isMember(p, d.Name) })
}

func isMember(p report.Pool, device string) bool {
	return slices.ContainsFunc(p.Members, func(v report.Verdict) bool { return v.Device == device })
}

func (n *node) isInAPool(d report.Device) bool {
	return slices.ContainsFunc(n.report.Pools, func(p report.Pool) bool { return isMember(p, d.Name) })
}

// hasPool reports whether the pool has adapters on the node, even if none of them works.
func (n *node) hasPool(resource string) bool {
	if !n.hasReport() {
		return n.Slots[resource].All > 0
	}
	return len(n.pool(resource).Members) > 0
}

// lists reports whether the Node has a resource, even with no slots.
func (n *node) lists(resource string) bool {
	_, isListed := n.Slots[resource]
	return isListed
}

// serves reports whether the pool takes pods on the node.
func (n *node) serves(resource string) bool {
	if !n.hasReport() {
		return n.Slots[resource].Healthy > 0
	}
	return n.pool(resource).TakesPods()
}

// isPhysical is false for the devices that come and go on purpose.
func isPhysical(d report.Device) bool {
	return d.Kind != string(rdma.VF) && d.Kind != string(rdma.SF)
}

func isWorking(d report.Device) bool {
	return slices.ContainsFunc(d.Ports, report.Port.IsActive)
}

// isCabled reports whether a device has a port that is not DOWN, such as one that waits for a subnet manager.
func isCabled(d report.Device) bool {
	return slices.ContainsFunc(d.Ports, func(p report.Port) bool { return p.State != string(rdma.Down) })
}

// poolNames returns the sorted resources of all reports. For a node without
// a report, only the default prefix tells a pool from the resource of another plugin.
func poolNames(nodes []Node) []string {
	names := map[string]bool{}
	for _, n := range nodes {
		for _, r := range n.Reports {
			for _, p := range r.Pools {
				names[p.Resource] = true
			}
		}
		for resource, slots := range n.Slots {
			if len(n.Reports) == 0 && slots.All > 0 && strings.HasPrefix(resource, config.DefaultPrefix+"/") {
				names[resource] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// HolderKey returns the key of a holder in [Node.Pods].
func HolderKey(h report.Holder) string { return cmp.Or(string(h.Claim), h.PodUID) }

// podsOf returns the running pods of a holder. isKnown is false if nobody has told their names.
func (n *node) podsOf(h report.Holder) (pods []string, isKnown bool) {
	if h.Pod != "" {
		return []string{h.Namespace + "/" + h.Pod}, true
	}
	pods, isKnown = n.Pods[HolderKey(h)]
	return pods, isKnown
}

// withHolders returns a finding with the pods that hold one of its devices, or that have one of these problems.
func (n *node) withHolders(f Finding, problems []report.Problem) Finding {
	isOfFinding := func(device string) bool { return slices.Contains(f.Devices, device) }
	isAmongProblems := func(p report.Problem) bool { return p.IsAmong(problems) }
	unnamed := map[string]bool{}
	for _, h := range n.report.Holders {
		if !slices.ContainsFunc(h.Devices, isOfFinding) && !slices.ContainsFunc(h.Problems, isAmongProblems) {
			continue
		}
		pods, isKnown := n.podsOf(h)
		f.Pods = append(f.Pods, pods...)
		if !isKnown {
			unnamed[HolderKey(h)] = true
		}
	}
	f.Pods = distinct(f.Pods)
	f.UnnamedHolders = len(unnamed)
	return f
}
