package kubectl

// This file finds what a node's report says about one pod.

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A nodeView is the report of one node, as far as the user may learn it.
type nodeView struct {
	// report is zero if there is none. gap tells why that is, or why the report cannot be trusted.
	report report.Explanation
	gap    string
	// podsByClaim has the claims of the pod's namespace.
	podsByClaim map[string][]string
}

// askNodeByName searches all namespaces for the plugin, since -n names that of the user's pod.
func (c *cluster) askNodeByName(ctx context.Context, name string) nodeView {
	const notAsked = "the node's plugin was not asked: "
	pods, err := c.findPluginsIn(ctx, metav1.NamespaceAll, name)
	if err != nil {
		return nodeView{gap: notAsked + err.Error()}
	}
	if len(pods.byNode[name]) == 0 {
		return nodeView{gap: notAsked + "the node has no pod of the plugin"}
	}
	answers, gap := c.askNode(ctx, pods.byNode[name])
	view := nodeView{report: fleet.Join(reportsOf(answers))}
	if gap.Exists() {
		view.gap = "the running plugin has given no report: " + gap.String()
	}
	return view
}

func (c *cluster) askNodeOf(ctx context.Context, pod *corev1.Pod) nodeView {
	view := c.askNodeByName(ctx, pod.Spec.NodeName)
	if slices.ContainsFunc(view.report.Holders, func(h report.Holder) bool { return h.Claim != "" }) {
		view.podsByClaim, _ = c.podsByClaim(ctx, pod.Namespace) // without them, no claim counts as the pod's
	}
	return view
}

// hasVersion is false without a report, and for one of 3488db8, which cannot tell a dead link from a spare port.
func (v nodeView) hasVersion() bool { return v.report.Version > 0 }

func (v nodeView) hasStuckAdapter() bool { return stuckAdapter(v.report) != "" }

// stuckAdapter returns the name of a device that does not answer, or "".
func stuckAdapter(r report.Explanation) string {
	for _, d := range r.Devices {
		if d.IsStuck() {
			return d.Name
		}
	}
	return ""
}

func (v nodeView) pools() []string {
	var resources []string
	for _, p := range v.report.Pools {
		resources = append(resources, p.Resource)
	}
	return resources
}

// pool returns zero if the report lacks the pool.
func (v nodeView) pool(resource string) report.Pool {
	if i := slices.Index(v.pools(), resource); i >= 0 {
		return v.report.Pools[i]
	}
	return report.Pool{}
}

// grantsOf returns the pod's holders. A report of 3488db8 has none, so the pod is taken to have each adapter of an allDevices pool.
func (v nodeView) grantsOf(pod *corev1.Pod) []report.Holder {
	name := pod.Namespace + "/" + pod.Name
	holders := slices.DeleteFunc(slices.Clone(v.report.Holders), func(h report.Holder) bool {
		isOfPod := h.PodUID == string(pod.UID) || h.Namespace+"/"+h.Pod == name || slices.Contains(v.podsByClaim[string(h.Claim)], name)
		return !isOfPod || len(h.Devices) == 0
	})
	if v.hasVersion() {
		return holders
	}
	for _, p := range v.report.Pools {
		requesters := containersWith(pod, func(resource string) bool { return resource == p.Resource })
		if p.AllocationMode == "allDevices" && len(requesters) > 0 {
			h := report.Holder{Resource: p.Resource}
			for _, member := range p.Members {
				h.Devices = append(h.Devices, member.Device)
			}
			holders = append(holders, h)
		}
	}
	return holders
}

// examine returns nothing if the report does not tell which adapters the pod has.
func (v nodeView) examine(pod *corev1.Pod) []finding {
	var findings []finding
	for _, h := range v.grantsOf(pod) {
		for _, f := range v.examineGrant(h) {
			if !slices.Contains(findings, f) { // several containers can have the same adapters
				findings = append(findings, f)
			}
		}
	}
	return findings
}

func (v nodeView) examineGrant(h report.Holder) []finding {
	const shown = 8
	problems := slices.Clone(h.Problems)
	var findings []finding
	for _, p := range v.report.Problems {
		switch {
		case slices.Contains(h.Devices, p.Device) && !p.IsAmong(problems):
			problems = append(problems, p)
		case p.Device == "" && p.Condition == report.Healthy:
			findings = append(findings, levelWarning.withText("the whole node has the problem %s: %s", p.Reason, p.Message()))
		}
	}
	faulty := map[string]bool{}
	for _, p := range problems {
		findings = append(findings, levelFailure.withText("the node reports %s: %s", p.Reason, p.Message()))
		faulty[p.Device] = true
	}

	var withoutProblem []report.Device
	for _, d := range v.report.Devices {
		if slices.Contains(h.Devices, d.Name) && !faulty[d.Name] {
			withoutProblem = append(withoutProblem, d)
		}
	}
	findings = append(findings, examineSettings(withoutProblem, v.hasVersion())...)

	grantLevel := levelOK
	if len(findings) > 0 {
		grantLevel = levelNote
	}
	return append(findings, grantLevel.withText("the pod has %s from %s", wording.Join(h.Devices, ", ", shown), h.Resource))
}

// examineSettings finds what can slow a job down on adapters that have no problem.
// tellsDeadLinks is false if a port that is not ACTIVE can be a dead link all the same.
func examineSettings(devices []report.Device, tellsDeadLinks bool) []finding {
	type portType struct{ board, linkType string }
	best := map[portType]report.Port{}
	for _, d := range devices {
		for _, p := range d.Ports {
			t := portType{board: d.BoardID, linkType: p.LinkType}
			if p.IsActive() {
				best[t] = report.Port{RateGbps: max(best[t].RateGbps, p.RateGbps), MTU: max(best[t].MTU, p.MTU)}
			}
		}
	}

	var findings []finding
	for _, d := range devices {
		for _, p := range d.Ports {
			name := portName(d.Name, p.Number)
			switch {
			case p.IsActive():
				findings = append(findings, examineActivePort(name, p, best[portType{board: d.BoardID, linkType: p.LinkType}])...)
			case tellsDeadLinks:
				findings = append(findings, levelWarning.withText("%s is %s. The node does not count that as a fault, since the port may be meant to have no cable", name, p.State))
			default:
				findings = append(findings, levelFailure.withText("%s is %s", name, p.State))
			}
		}
	}
	return findings
}

// examineActivePort takes the highest rate and MTU of the pod's ports of the same type.
func examineActivePort(name string, p, best report.Port) []finding {
	var findings []finding
	if p.RateGbps > 0 && p.RateGbps < best.RateGbps {
		findings = append(findings, levelWarning.withText("%s runs at %g Gb/s, and another of the pod's ports at %g", name, p.RateGbps, best.RateGbps))
	}
	if p.MTU > 0 && p.MTU < best.MTU {
		findings = append(findings, levelWarning.withText("%s has MTU %d, and another of the pod's ports has %d", name, p.MTU, best.MTU))
	}
	if rdma.PKey(p.PKey).IsLimited() {
		findings = append(findings, levelWarning.withText("the first P_Key of %s, %s, has limited membership, so transfers between such ports fail", name, p.PKey))
	}
	return findings
}
