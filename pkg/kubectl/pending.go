package kubectl

// This file tells why the scheduler finds no node for a pod.
//
// Each cluster with CPU nodes has some that lack a pool, whatever the pod really waits for. So a
// resource counts as the cause only if it alone keeps the pod off each node that the pod may run on.

import (
	"cmp"
	"context"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// These match the parts of "0/9 nodes are available: 1 node(s) had untolerated taint(s), 8 Insufficient rdma/ib."
var (
	allNodes     = regexp.MustCompile(`^0/(\d+) nodes are available`)
	insufficient = regexp.MustCompile(`(\d+) Insufficient ([\w./-]*\w)`)
	// The scheduler rejects a node for these before it looks at resources.
	notAllowed = regexp.MustCompile(`(\d+) node\(s\) (had untolerated taint|had taint|were unschedulable|didn't match Pod's node affinity)`)
)

// A shortage is a resource of which some nodes have too little that is free.
type shortage struct {
	resource  string
	requested int64
	// isEverywhere tells that each node on which the pod may run has this shortage.
	isEverywhere bool
}

func (c *cluster) examinePending(ctx context.Context, pod *corev1.Pod) []finding {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	if i < 0 {
		return c.examineUnseen(ctx, pod)
	}
	condition := pod.Status.Conditions[i]
	var findings []finding
	if shortages := shortagesOf(pod, condition.Message); len(shortages) > 0 {
		findings = c.examineShortages(ctx, pod, shortages)
	}

	// The scheduler's own words are the cause, unless a finding above names one.
	schedulerLevel := levelFailure
	if hasLevel(findings, levelFailure) {
		schedulerLevel = levelNote
	}
	findings = append(findings, schedulerLevel.withText("the pod is Pending, and the scheduler says: %s", cmp.Or(condition.Message, condition.Reason)))
	if len(pod.Spec.ResourceClaims) > 0 {
		findings = append(findings, levelNote.withText(`the pod has claims. If "kubectl rdma status" shows that their pool is served, `+
			"its slots are in use, or no device fits the claims' selectors and constraints"))
	}
	return findings
}

// examineUnseen is for a pod that the scheduler has not looked at. It does not look at one whose claims cannot be made.
func (c *cluster) examineUnseen(ctx context.Context, pod *corev1.Pod) []finding {
	events, notes := c.eventsOf(ctx, pod)
	if i := slices.IndexFunc(events, isWarning); i >= 0 {
		return []finding{describeEvent(levelFailure, events[i])}
	}
	return append(notes, levelUnknown.withText("the pod is Pending, and the scheduler %s has not looked at it yet", pod.Spec.SchedulerName))
}

// shortagesOf returns the extended resources that the scheduler's message names.
func shortagesOf(pod *corev1.Pod, message string) []shortage {
	message, _, _ = strings.Cut(message, "preemption:") // that part counts the nodes again
	allowed := nodesIn(allNodes.FindStringSubmatch(message))
	for _, match := range notAllowed.FindAllStringSubmatch(message, -1) {
		allowed -= nodesIn(match)
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	var shortages []shortage
	for _, match := range insufficient.FindAllStringSubmatch(message, -1) {
		name := corev1.ResourceName(match[2])
		if requested := requests[name]; isExtended(name) {
			shortages = append(shortages, shortage{resource: match[2], requested: requested.Value(), isEverywhere: nodesIn(match) == allowed})
		}
	}
	return shortages
}

// nodesIn returns the count at the start of a match, or 0 for no match.
func nodesIn(match []string) int {
	if match == nil {
		return 0
	}
	nodes, _ := strconv.Atoi(match[1]) // the patterns allow only digits
	return nodes
}

// mayRunOn reports whether a node's labels and taints allow a pod.
func mayRunOn(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // the API server takes no invalid selector
	keepsPodsAway := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, isTainted := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, keepsPodsAway, true)
	return matches && !isTainted
}

func (c *cluster) examineShortages(ctx context.Context, pod *corev1.Pod, shortages []shortage) []finding {
	var all, allowed []fleet.Node
	err := c.eachNode(ctx, "", func(node *corev1.Node) {
		n := nodeFilter{}.describe(node)
		all = append(all, n)
		if mayRunOn(pod, node) {
			allowed = append(allowed, n)
		}
	})

	var findings []finding
	for _, s := range shortages {
		switch {
		case err == nil:
			findings = slices.Concat(findings, s.examine(all, allowed), c.whyNoHealthySlot(ctx, s.resource, allowed))
		case s.isEverywhere:
			findings = append(findings, levelFailure.withText("no node that the pod may run on has %d of %s free and healthy: "+
				"check the pool's name, and ask the cluster's operator whether the slots are in use or unhealthy", s.requested, s.resource))
		}
	}
	if err != nil {
		findings = append(findings, levelNote.withText("the nodes were not read: %v", err))
	}
	return findings
}

// mostOf returns the highest capacity of a resource on any node, and the most that is healthy on one.
func mostOf(resource string, nodes []fleet.Node) (most fleet.Slots) {
	for _, n := range nodes {
		slots := n.Slots[resource]
		most = fleet.Slots{All: max(most.All, slots.All), Healthy: max(most.Healthy, slots.Healthy)}
	}
	return most
}

// examine takes all nodes, and those on which the pod may run. It returns nothing if the shortage is not the cause.
func (s shortage) examine(all, allowed []fleet.Node) []finding {
	anywhere, whereAllowed := mostOf(s.resource, all), mostOf(s.resource, allowed)
	var f finding
	switch {
	case anywhere.All == 0:
		f = levelFailure.withText("no node offers %s: %s", s.resource, suggestResource(s.resource, all))
	case anywhere.All < s.requested:
		f = levelFailure.withText("the pod requests %d of %s, and no node has more than %d: request fewer", s.requested, s.resource, anywhere.All)
	case whereAllowed.All < s.requested:
		f = levelFailure.withText("taints, or the pod's nodeSelector or affinity, keep the pod off each node that has %d of %s", s.requested, s.resource)
	case whereAllowed.Healthy < s.requested:
		f = levelFailure.withText("the pod requests %d of %s, and no node that it may run on has enough healthy ones", s.requested, s.resource)
	case s.isEverywhere:
		f = levelFailure.withText("%s is in use on each node that has it, and that the pod may run on: wait for a pod to end", s.resource)
	default:
		return nil
	}
	return []finding{f}
}

// suggestResource names the resource that the user may have meant, or else all that the nodes offer.
func suggestResource(resource string, nodes []fleet.Node) string {
	const shown = 8
	names := offeredResources(nodes)
	if near := wording.Nearest(resource, names); near != "" {
		return "did you mean " + near + "?"
	}
	return "the nodes offer " + cmp.Or(wording.Join(names, ", ", shown), "no devices")
}

// offeredResources returns the extended resources that have slots, and the pools of the reports that have an adapter.
func offeredResources(nodes []fleet.Node) []string {
	offered := map[string]bool{}
	for _, n := range nodes {
		for name, slots := range n.Slots {
			if slots.All > 0 {
				offered[name] = true
			}
		}
		for _, p := range fleet.Join(n.Reports).Pools {
			if len(p.Members) > 0 {
				offered[p.Resource] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(offered))
}

// whyNoHealthySlot asks the plugin on a few of the nodes that have a resource, and none of it healthy.
func (c *cluster) whyNoHealthySlot(ctx context.Context, resource string, nodes []fleet.Node) []finding {
	const mostAsked = 3
	// A node on which the pool has never had an adapter lists it with no slots at all. Such nodes matter only if all are like that.
	anyHasSlots := mostOf(resource, nodes).All > 0
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n fleet.Node) bool {
		slots, isListed := n.Slots[resource]
		isUnhealthy := isListed && slots.Healthy == 0
		matters := slots.All > 0 || !anyHasSlots
		return !isUnhealthy || !matters
	})

	asked := nodes[:min(mostAsked, len(nodes))]
	causes := make([]string, len(asked))
	inParallel(ctx, io.Discard, "", len(asked), func(i int) {
		node := c.askNodeByName(ctx, asked[i].Name)
		causes[i] = cmp.Or(node.pool(resource).Problem, node.gap) // it is empty for the resource of another plugin
	})
	var findings []finding
	for i, cause := range causes {
		if cause != "" {
			findings = append(findings, levelWarning.withText("%s has no healthy %s: %s", asked[i].Name, resource, cause))
		}
	}
	if len(findings) > 0 && len(nodes) > mostAsked {
		findings = append(findings, levelNote.withText(`further nodes with no healthy %s: %d. See "kubectl rdma status"`, resource, len(nodes)-mostAsked))
	}
	return findings
}
