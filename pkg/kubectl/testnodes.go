package kubectl

// This file chooses the nodes of a test, and what its pod requests on each.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A testNode is a node that has one of the pools. While nodes are asked in parallel, each has one writer.
type testNode struct {
	// Untested is set as soon as the node leaves the test.
	fabrictest.Node
	taints     []corev1.Taint
	isCordoned bool
	slots      map[string]fleet.Slots
	// report is zero if the plugin has given none, and gap then tells why.
	report  report.Explanation
	gap     fleet.Gap
	plugins []plugin

	requests []poolRequest
	// adapters are those that the report expects in the pools.
	adapters []adapter

	// pod is empty unless it exists, and podIP is not valid until it runs.
	pod   string
	podIP netip.Addr
	// failedExecs counts the batches in which the pod gave no answer.
	failedExecs int
}

// leave takes the node out of the test. The first reason stays.
func (n *testNode) leave(format string, args ...any) {
	n.Untested = cmp.Or(n.Untested, fmt.Sprintf(format, args...))
}

// A poolRequest is what a pod asks of one pool: some slots, or else a claim for all of its devices.
type poolRequest struct {
	resource string
	slots    int64
	isClaim  bool
	// isUsersNumber tells that slots comes from --pool NAME=N.
	isUsersNumber bool
}

// chooseNodes fills in the run's nodes. Those that cannot take part are untested, with the reason.
func (r *testRun) chooseNodes(ctx context.Context, pools []wantedPool) error {
	everywhere := *r.cluster
	everywhere.isNamespaceGiven = false // -n is for the test's pods, and not for the plugin's
	objects := map[string]*corev1.Node{}
	keep := func(node *corev1.Node) {
		objects[node.Name] = &corev1.Node{Spec: node.Spec, Status: corev1.NodeStatus{Conditions: node.Status.Conditions}}
	}
	result, err := survey{cluster: &everywhere, filter: r.filter, progress: r.messages, onNode: keep}.run(ctx)
	if err != nil {
		return err
	}

	hasReports := slices.ContainsFunc(result.Nodes, func(n fleet.Node) bool { return len(n.Reports) > 0 })
	var withoutSlots []string
	for _, described := range result.Nodes {
		n := newTestNode(described, objects[described.Name], result)
		switch {
		case n.choose(pools):
			r.nodes = append(r.nodes, n)
		case described.Gap.Exists() && n.mayHideAdapters() && hasReports:
			n.Untested = "its pools are unknown: " + n.gap.String()
			r.nodes = append(r.nodes, n)
		case slices.ContainsFunc(pools, n.lists):
			withoutSlots = append(withoutSlots, n.Name)
		}
	}
	if len(withoutSlots) > 0 && r.Focus == "" {
		const shown = 10
		r.notes = append(r.notes, "These nodes list the pool without slots, and were left out. They have no adapter for the pool, or have lost all of its adapters: "+
			wording.Join(withoutSlots, ", ", shown)+".")
	}
	slices.SortFunc(r.nodes, func(a, b *testNode) int { return rdma.CompareNames(a.Name, b.Name) })
	if err := r.checkPools(pools, result.Nodes, hasReports); err != nil {
		return err
	}
	if err := r.leaveBusyNodes(ctx, beforeStart); err != nil {
		return err
	}
	if r.Focus != "" {
		if err := r.keepOnlyPartners(objects[r.Focus] != nil); err != nil {
			return err
		}
	}
	if active := r.activeNodes(); len(active) == 1 {
		active[0].leave("no other node can be its partner")
	}
	return nil
}

func newTestNode(described fleet.Node, object *corev1.Node, result surveyed) *testNode {
	n := &testNode{
		Node:   fabrictest.Node{Name: described.Name},
		taints: object.Spec.Taints, isCordoned: object.Spec.Unschedulable, slots: described.Slots,
		report: fleet.Join(described.Reports), gap: described.Gap, plugins: serving(result.plugins[described.Name]),
	}
	if len(described.Reports) == 0 && !n.gap.Exists() {
		n.gap.Cause = cmp.Or(strings.Join(result.Unknowns, ", and "), "it has no pod of the plugin")
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(object.Status.Conditions, isReady) {
		n.leave("the node is not Ready")
	}
	return n
}

func (n *testNode) hasReport() bool { return n.report.Pools != nil }

// mayHideAdapters reports whether the node may have a perDevice pool or one for DRA, of which no report tells. Mellanox's plugin has neither.
func (n *testNode) mayHideAdapters() bool { return !n.hasReport() && n.gap != originalGap }

// pool returns zero if the node's report does not offer the pool.
func (n *testNode) pool(resource string) report.Pool {
	return nodeView{report: n.report}.pool(resource)
}

// has reports whether the node has a pool, also if that takes no pods now.
func (n *testNode) has(resource string) bool {
	return n.slots[resource].All > 0 || len(adaptersOf(n.pool(resource))) > 0
}

// lists reports whether the node offers a pool, also if that is empty.
func (n *testNode) lists(wanted wantedPool) bool {
	if n.hasReport() {
		return n.pool(wanted.resource).Offered
	}
	_, isListed := n.slots[wanted.resource]
	return isListed
}

// choose sets the node's requests. It reports whether the node has any of the pools.
func (n *testNode) choose(pools []wantedPool) bool {
	var withoutSlots []string
	for _, wanted := range pools {
		if !n.has(wanted.resource) {
			continue
		}
		p := n.pool(wanted.resource)
		request, takesPods := requestFor(wanted, p, n.slots[wanted.resource])
		if !takesPods {
			withoutSlots = append(withoutSlots, wanted.resource+" takes no pods: "+cmp.Or(p.Problem, "it has no healthy slot"))
			continue
		}
		n.requests = append(n.requests, request)
		n.adapters = append(n.adapters, adaptersOf(p)...)
	}
	n.Missing = withoutSlots
	if len(n.requests) == 0 && len(withoutSlots) > 0 {
		n.leave("%s", strings.Join(withoutSlots, "; "))
	}
	return len(n.requests)+len(withoutSlots) > 0
}

// requestFor returns the request that gives a pod each adapter of a pool. p is zero without a report.
func requestFor(wanted wantedPool, p report.Pool, slots fleet.Slots) (request poolRequest, takesPods bool) {
	if p.ClaimableDevices != nil && !slices.Contains(p.APIs, config.DevicePlugin) {
		return poolRequest{resource: wanted.resource, isClaim: true}, p.TakesPods()
	}
	needed := int64(1)
	if p.AllocationMode == config.PerDevice {
		needed = max(1, int64(len(p.Members)))
	}
	request = poolRequest{resource: wanted.resource, slots: min(cmp.Or(wanted.slots, needed), slots.Healthy), isUsersNumber: wanted.slots > 0}
	return request, slots.Healthy > 0
}

// checkPools returns an error for a pool that no node has, as after a typo.
func (r *testRun) checkPools(pools []wantedPool, all []fleet.Node, hasReports bool) error {
	for _, wanted := range pools {
		if slices.ContainsFunc(r.nodes, func(n *testNode) bool { return n.has(wanted.resource) }) {
			continue
		}
		message := fmt.Sprintf("no node offers %s: %s", wording.Quote(wanted.resource), suggestResource(wanted.resource, all))
		if !hasReports {
			message = wording.Sentences(message, "No plugin has given a report, so a pool that is only for DRA cannot be seen")
		}
		return errors.New(message)
	}
	return nil
}
