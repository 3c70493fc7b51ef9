package kubectl

// This file tells why the scheduler finds no node for a pod.

import (
	"cmp"
	"context"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// These match the parts of "0/9 nodes are available: 1 Insufficient cpu, 8 Insufficient rdma/ib. ...".
var (
	allNodes     = regexp.MustCompile(`^0/(\d+) nodes are available`)
	insufficient = regexp.MustCompile(`(\d+) Insufficient ([\w./-]*\w)`)
)

// A shortage is a resource of which some nodes have too little that is free.
type shortage struct {
	resource  string
	requested int64
	// nodes counts those with the shortage, and allNodes those of the cluster.
	nodes, allNodes int
}

func (c *cluster) examinePending(ctx context.Context, pod *corev1.Pod) []finding {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	if i < 0 {
		return []finding{levelUnknown.withText("the pod is Pending, and the scheduler %s has not looked at it yet", pod.Spec.SchedulerName)}
	}
	condition := pod.Status.Conditions[i]
	var findings []finding
	if shortages := shortagesOf(pod, condition.Message); len(shortages) > 0 {
		findings = c.examineShortages(ctx, shortages)
	}

	// The scheduler's own words are the cause, unless a finding above names one.
	schedulerLevel := levelFailure
	if hasLevel(findings, levelFailure) {
		schedulerLevel = levelNote
	}
	findings = append(findings, schedulerLevel.withText("the pod is Pending, and the scheduler says: %s", cmp.Or(condition.Message, condition.Reason)))
	if len(pod.Spec.ResourceClaims) > 0 {
		findings = append(findings, levelNote.withText(`the pod has claims: "kubectl rdma status" shows on how many nodes each pool can be claimed`))
	}
	return findings
}

// shortagesOf returns the extended resources that the scheduler's message names.
func shortagesOf(pod *corev1.Pod, message string) []shortage {
	total := 0
	if match := allNodes.FindStringSubmatch(message); match != nil {
		total, _ = strconv.Atoi(match[1]) // the pattern allows only digits
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	var shortages []shortage
	for _, match := range insufficient.FindAllStringSubmatch(message, -1) {
		name := corev1.ResourceName(match[2])
		isListed := slices.ContainsFunc(shortages, func(s shortage) bool { return s.resource == match[2] }) // the part on preemption repeats it
		if requested, isRequested := requests[name]; isRequested && isExtended(name) && !isListed {
			nodes, _ := strconv.Atoi(match[1])
			shortages = append(shortages, shortage{resource: match[2], requested: requested.Value(), nodes: nodes, allNodes: total})
		}
	}
	return shortages
}

func (c *cluster) examineShortages(ctx context.Context, shortages []shortage) []finding {
	var nodes []fleet.Node
	err := c.eachNode(ctx, "", func(node *corev1.Node) { nodes = append(nodes, nodeFilter{}.describe(node)) })

	var findings []finding
	for _, s := range shortages {
		switch {
		case err == nil:
			findings = slices.Concat(findings, s.examine(nodes), c.whyNoHealthySlot(ctx, s.resource, nodes))
		case s.nodes == s.allNodes:
			findings = append(findings, levelFailure.withText("no node has enough free, healthy slots of %s, of which the pod requests %d: "+
				"check that name, and ask the cluster's operator whether its slots are in use or unhealthy", s.resource, s.requested))
		}
	}
	if err != nil {
		findings = append(findings, levelNote.withText("the nodes were not read: %v", err))
	}
	return findings
}

// examine returns a failure only if the shortage alone keeps the pod off every node.
// Each cluster with CPU nodes has some that lack the resource, whatever the pod really waits for.
func (s shortage) examine(nodes []fleet.Node) []finding {
	var most fleet.Slots
	offered := map[string]bool{}
	for _, n := range nodes {
		slots := n.Slots[s.resource]
		most = fleet.Slots{All: max(most.All, slots.All), Healthy: max(most.Healthy, slots.Healthy)}
		for resource, slots := range n.Slots {
			offered[resource] = offered[resource] || slots.All > 0
		}
	}
	maps.DeleteFunc(offered, func(_ string, isOffered bool) bool { return !isOffered })

	const shown = 8
	names := slices.Sorted(maps.Keys(offered))
	var f finding
	switch near := wording.Nearest(s.resource, names); {
	case most.All == 0 && near != "":
		f = levelFailure.withText("no node offers %s: did you mean %s?", s.resource, near)
	case most.All == 0:
		f = levelFailure.withText("no node offers %s: the nodes offer %s", s.resource, cmp.Or(wording.Join(names, ", ", shown), "no devices"))
	case most.All < s.requested:
		f = levelFailure.withText("the pod requests %d of %s, and no node has more than %d: request fewer", s.requested, s.resource, most.All)
	case most.Healthy < s.requested:
		f = levelFailure.withText("the pod requests %d of %s, and no node has that many healthy slots", s.requested, s.resource)
	case s.nodes == s.allNodes:
		f = levelFailure.withText("the healthy slots of %s are in use: wait for a pod to end, or add slots", s.resource)
	default:
		return nil
	}
	return []finding{f}
}

// whyNoHealthySlot asks the plugin on a few of the nodes that have a resource, and none of it healthy.
func (c *cluster) whyNoHealthySlot(ctx context.Context, resource string, nodes []fleet.Node) []finding {
	const mostAsked = 3
	// A node on which the pool has never had an adapter lists it with no slots at all. Such nodes matter only if all are like that.
	anyHasSlots := slices.ContainsFunc(nodes, func(n fleet.Node) bool { return n.Slots[resource].All > 0 })
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n fleet.Node) bool {
		slots, isListed := n.Slots[resource]
		return !isListed || slots.Healthy > 0 || anyHasSlots && slots.All == 0
	})

	asked := nodes[:min(mostAsked, len(nodes))]
	findings := make([]finding, len(asked))
	inParallel(ctx, io.Discard, "", len(asked), func(i int) {
		node := c.askNodeByName(ctx, asked[i].Name)
		why := cmp.Or(node.pool(resource).Problem, node.gap, "its plugin names no cause")
		findings[i] = levelWarning.withText("%s has no healthy slot of %s: %s", asked[i].Name, resource, why)
	})
	if len(nodes) > mostAsked {
		findings = append(findings, levelNote.withText(`%d more nodes have no healthy slot of %s: see "kubectl rdma status"`, len(nodes)-mostAsked, resource))
	}
	return findings
}
