package fleet

// This file compares the values that a node has only once.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The order of these differences. Those of adapters are between them: see [aspects].
const (
	countOrder  = -1
	pluginOrder = 100
)

// A describer gives the message for a node whose value is not the usual one. others counts the nodes that have the usual value.
type describer[T cmp.Ordered] func(n *node, value, usual T, others int) string

// differing returns a finding for each node whose value is not the usual one.
func differing[T cmp.Ordered](nodes []*node, reason string, valueOf func(*node) T, describe describer[T]) []Finding {
	values := tally[T]{}
	for _, n := range nodes {
		values[valueOf(n)]++
	}
	usual, exists := values.usual()
	if !exists {
		return nil
	}
	var findings []Finding
	for _, n := range nodes {
		if value := valueOf(n); value != usual {
			message := describe(n, value, usual, values[usual])
			findings = append(findings, Finding{Node: n.Name, Level: Differs, Reason: reason, Message: message, topic: message})
		}
	}
	return findings
}

// differentCounts compares the number of adapters in each pool. For a node that differs in none, it compares the number of all adapters.
func differentCounts(nodes []*node, pools []string, groups []group, faulty adapterSet) []Finding {
	describe := func(where string) describer[int] {
		return func(n *node, value, usual, others int) string {
			return fmt.Sprintf("%s%s%s; %d nodes have %d", wording.Count(value, "adapter"), where, emptyPlaces(n, groups), others, usual)
		}
	}

	var findings []Finding
	for _, resource := range pools {
		inPool := func(n *node) int { return len(only(n.members(resource), isPhysical)) }
		findings = append(findings, differing(nodes, "Adapters", inPool, describe(" in "+resource))...)
	}
	differsInAPool := map[string]bool{}
	for _, f := range findings {
		differsInAPool[f.Node] = true
	}
	inAll := differing(nodes, "Adapters", func(n *node) int { return len(n.adapters()) }, describe(""))
	findings = append(findings, only(inAll, func(f Finding) bool { return !differsInAPool[f.Node] })...)

	hasLostAdapter := map[string]bool{}
	for _, n := range nodes {
		hasLostAdapter[n.Name] = n.lacksAnyOf(faulty[n.Name])
	}
	return withOrder(only(findings, func(f Finding) bool { return !hasLostAdapter[f.Node] }), countOrder)
}

// lacksAnyOf reports whether one of these adapters is in none of the node's pools.
func (n *node) lacksAnyOf(adapters []string) bool {
	return slices.ContainsFunc(adapters, func(name string) bool { return !n.isInAPool(report.Device{Name: name}) })
}

// emptyPlaces says where the others of the kind have the adapters that a node lacks, if that is certain.
func emptyPlaces(n *node, groups []group) string {
	if len(groups) != 1 {
		return ""
	}
	empty, isCertain := groups[0].layout.emptyIn(n)
	if !isCertain || len(empty) == 0 || len(empty) == len(groups[0].layout) {
		return ""
	}
	return " (missing: " + strings.Join(empty, ", ") + ")"
}

// differentSlots finds the nodes without a report that do not serve a pool which most others serve. A report would have the cause.
func (k kind) differentSlots(pools []string) []Finding {
	var findings []Finding
	for _, resource := range pools {
		serving := len(only(k.nodes, func(n *node) bool { return n.serves(resource) }))
		mostServe := isMajority(serving, len(k.nodes))
		for _, n := range k.nodes {
			hasNoHealthySlot := n.lists(resource) && !n.serves(resource) // the Node does not list a pool that is only for DRA
			if mostServe && !n.hasReport() && hasNoHealthySlot {
				message := fmt.Sprintf("no healthy slot in %s; %d nodes have some", resource, serving)
				findings = append(findings, Finding{Node: n.Name, Level: Differs, Reason: "Slots", Message: message, topic: message})
			}
		}
	}
	return withOrder(findings, countOrder)
}

// differentPlugins compares the configs, and the versions of the plugin.
func (k kind) differentPlugins() []Finding {
	describe := func(_ *node, value, usual string, others int) string {
		return fmt.Sprintf("%s; %d nodes have %s", value, others, usual)
	}
	configOf := func(n *node) string { return "the config " + n.report.ConfigHash }
	versionOf := func(n *node) string {
		if n.report.Version == 0 {
			return "an older plugin that reports no version"
		}
		return "the plugin " + n.report.PluginVersion
	}
	nodes := k.withReports()
	describeConfig := func(n *node, value, usual string, others int) string {
		return describe(n, value, usual, others) + ". An edit of a ConfigMap takes a minute or two to reach all nodes"
	}
	findings := slices.Concat(differing(nodes, "Config", configOf, describeConfig), differing(nodes, "Version", versionOf, describe))
	return withOrder(findings, pluginOrder)
}

func withOrder(findings []Finding, order int) []Finding {
	for i := range findings {
		findings[i].order = order
	}
	return findings
}
