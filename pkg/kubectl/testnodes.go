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

// partnersOfOneNode is enough to blame a port of that node, even if one partner has a fault too.
const partnersOfOneNode = 3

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

	// pod is empty until it is created, and podIP is not valid until it runs.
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
}

func (r poolRequest) isClaim() bool { return r.slots == 0 }

// An adapter is one that a pool has, or should have.
type adapter struct {
	pool, name string
	// problem is what the plugin reports of it, or empty.
	problem string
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
	if len(objects) < len(result.Nodes) {
		return right{verb: "list", resource: "nodes"}
	}

	for _, described := range result.Nodes {
		n := newTestNode(described, objects[described.Name], result)
		if n.choose(pools) {
			r.nodes = append(r.nodes, n)
		}
	}
	slices.SortFunc(r.nodes, func(a, b *testNode) int { return rdma.CompareNames(a.Name, b.Name) })
	if err := r.checkPools(pools, result); err != nil {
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
	if taking := r.taking(); len(taking) == 1 {
		taking[0].leave("no other node can be its partner")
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

// pool returns zero if the node's report does not offer the pool.
func (n *testNode) pool(resource string) report.Pool {
	return nodeView{report: n.report}.pool(resource)
}

// has reports whether the node has a pool, also if that takes no pods now.
func (n *testNode) has(resource string) bool {
	return n.slots[resource].All > 0 || len(adaptersOf(n.pool(resource))) > 0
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
	if len(n.requests) == 0 {
		n.leave("%s", strings.Join(withoutSlots, "; "))
	}
	return len(n.requests)+len(withoutSlots) > 0
}

// requestFor returns the request that gives a pod each adapter of a pool. p is zero without a report.
func requestFor(wanted wantedPool, p report.Pool, slots fleet.Slots) (request poolRequest, takesPods bool) {
	if p.ClaimableDevices != nil && !slices.Contains(p.APIs, config.DevicePlugin) {
		return poolRequest{resource: wanted.resource}, p.TakesPods()
	}
	needed := int64(1)
	if p.AllocationMode == config.PerDevice {
		needed = int64(len(p.Members))
	}
	return poolRequest{resource: wanted.resource, slots: min(cmp.Or(wanted.slots, needed), slots.Healthy)}, slots.Healthy > 0
}

// adaptersOf returns a pool's members, and the adapters that a problem keeps out of it.
func adaptersOf(p report.Pool) []adapter {
	var adapters []adapter
	for _, member := range p.Members {
		adapters = append(adapters, adapter{pool: p.Resource, name: member.Device})
	}
	for _, problem := range p.DeviceProblems {
		if problem.Condition == "" { // it is meant to be so, as for an uplink
			continue
		}
		if i := slices.IndexFunc(adapters, func(a adapter) bool { return a.name == problem.Device }); i >= 0 {
			adapters[i].problem = problem.Message
		} else {
			adapters = append(adapters, adapter{pool: p.Resource, name: problem.Device, problem: problem.Message})
		}
	}
	return adapters
}

// checkPools returns an error for a pool that no node has, as after a typo.
func (r *testRun) checkPools(pools []wantedPool, result surveyed) error {
	for _, wanted := range pools {
		if slices.ContainsFunc(r.nodes, func(n *testNode) bool { return n.has(wanted.resource) }) {
			continue
		}
		message := fmt.Sprintf("no node offers %s: %s", wording.Quote(wanted.resource), suggestResource(wanted.resource, result.Nodes))
		if !slices.ContainsFunc(result.Nodes, func(n fleet.Node) bool { return len(n.Reports) > 0 }) {
			message = wording.Sentences(message, "No plugin has given a report, so a pool that is only for DRA cannot be seen")
		}
		return errors.New(message)
	}
	return nil
}

// keepOnlyPartners keeps the node of --node, and the best partners for it.
func (r *testRun) keepOnlyPartners(exists bool) error {
	at := slices.IndexFunc(r.nodes, func(n *testNode) bool { return n.Name == r.Focus })
	switch {
	case at < 0 && exists:
		return fmt.Errorf("the node %s has none of these pools", wording.Quote(r.Focus))
	case at < 0 && r.filter.selector != "":
		return fmt.Errorf("no node %s matches %s", wording.Quote(r.Focus), wording.Quote(r.filter.selector))
	case at < 0:
		return fmt.Errorf("there is no node %s", wording.Quote(r.Focus))
	}
	focus := r.nodes[at]
	if focus.Untested != "" {
		r.nodes = []*testNode{focus}
		return nil
	}

	// A cost has one entry for each thing that makes a worse partner, with the gravest first.
	costs := map[*testNode][]int{}
	for i, n := range r.nodes {
		isUnlike := len(n.adapters) != len(focus.adapters) || len(n.requests) != len(focus.requests)
		distance := max(i-at, at-i) // neighbouring names mostly share a leaf
		costs[n] = []int{len(n.report.Problems), oneIf(isUnlike), oneIf(n.isCordoned), distance}
	}
	partners := slices.DeleteFunc(r.taking(), func(n *testNode) bool { return n == focus })
	slices.SortStableFunc(partners, func(a, b *testNode) int { return slices.Compare(costs[a], costs[b]) })
	r.nodes = append([]*testNode{focus}, partners[:min(len(partners), partnersOfOneNode)]...)
	return nil
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// setPorts takes the ports that the pod has. It adds those that the pod should have too, so that no adapter passes in silence.
func (n *testNode) setPorts(ofPod []fabrictest.Port) {
	n.Ports = ofPod
	for _, a := range n.adapters {
		isOfAdapter := func(p fabrictest.Port) bool { return p.Device == a.name }
		reason := cmp.Or(a.problem, "the pod did not get this adapter")
		if !slices.ContainsFunc(n.Ports, isOfAdapter) {
			port, isOnNode := n.reportedPort(a)
			if !isOnNode {
				n.Missing = append(n.Missing, reason)
				continue
			}
			port.Unusable = reason
			n.Ports = append(n.Ports, port)
		}

		isActive := func(p fabrictest.Port) bool { return isOfAdapter(p) && p.State == rdma.Active }
		if a.problem != "" && !slices.ContainsFunc(n.Ports, isActive) {
			n.Ports[slices.IndexFunc(n.Ports, isOfAdapter)].HasFault = true
		}
	}
}

// reportedPort returns an adapter's first ACTIVE port, or else its first port.
func (n *testNode) reportedPort(a adapter) (port fabrictest.Port, isOnNode bool) {
	for _, d := range n.report.Devices {
		if d.Name == a.name && len(d.Ports) > 0 {
			p := d.Ports[max(0, slices.IndexFunc(d.Ports, report.Port.IsActive))]
			return fabrictest.Port{
				Pool: a.pool, Device: d.Name, Number: p.Number, PCIAddress: d.PCIAddress,
				LinkLayer: rdma.LinkLayer(p.LinkType), State: rdma.State(p.State), RateGbps: p.RateGbps,
			}, true
		}
	}
	return fabrictest.Port{}, false
}
