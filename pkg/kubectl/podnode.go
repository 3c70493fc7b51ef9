package kubectl

// This file finds what a node's report says about one pod.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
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
		view.gap = "the node has given no current report: " + gap.String()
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

// isCurrent reports whether there is a report that tells a dead link from a spare port.
func (v nodeView) isCurrent() bool { return v.report.Version > 0 }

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
		return !isOfPod
	})
	if v.isCurrent() {
		return holders
	}
	for _, p := range v.report.Pools {
		if p.AllocationMode == "allDevices" && len(containersWith(pod, func(resource string) bool { return resource == p.Resource })) > 0 {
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
	for _, p := range v.report.Problems {
		isKnown := slices.ContainsFunc(problems, func(known report.Problem) bool { return known.Fact == p.Fact })
		if slices.Contains(h.Devices, p.Device) && !isKnown {
			problems = append(problems, p)
		}
	}
	var findings []finding
	for _, p := range problems {
		findings = append(findings, levelFailure.withText("the node reports %s: %s", p.Reason, fleet.Describe(p)))
	}

	// A pool's warnings have the rest, such as a port that has never been ACTIVE. Each starts with the name of its device.
	warningLevel := levelWarning
	if !v.isCurrent() {
		warningLevel = levelFailure // it may be a dead link
	}
	for _, warning := range v.pool(h.Resource).Warnings {
		device, _, _ := strings.Cut(warning, " ")
		isSaid := slices.ContainsFunc(problems, func(p report.Problem) bool { return strings.HasPrefix(warning, p.Fact) })
		if slices.Contains(h.Devices, device) && !isSaid {
			findings = append(findings, warningLevel.withText("the node reports: %s", warning))
		}
	}

	devices := cmp.Or(wording.Join(h.Devices, ", ", shown), "no adapter")
	grantLevel := levelOK
	if len(findings) > 0 {
		grantLevel = levelNote
	}
	return append(findings, grantLevel.withText("the pod has %s from %s", devices, h.Resource))
}
