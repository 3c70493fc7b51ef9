package kubectl

// This file compares the ports that a test's pod has with those that the node's report expects.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// An adapter is one that a pool has, or should have.
type adapter struct {
	pool, name string
	// problem is what the plugin reports of it, or empty.
	problem string
}

// adaptersOf returns a pool's members, and the adapters that a problem keeps out of it.
func adaptersOf(p report.Pool) []adapter {
	var adapters []adapter
	for _, member := range p.Members {
		adapters = append(adapters, adapter{pool: p.Resource, name: member.Device})
	}
	for _, problem := range p.DeviceProblems {
		if problem.Condition == "" && !problem.Awaited { // it is meant to be so, as for an uplink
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

// setPorts takes the ports that the pod has. It adds those that the pod should have too, so that no adapter passes in silence.
func (n *testNode) setPorts(ofPod []fabrictest.Port) {
	n.Ports = ofPod
	for _, request := range n.requests {
		if !n.mayHaveOnlyPartOf(request) {
			continue
		}
		n.MayLackPorts = true
		if !request.isUsersNumber {
			n.Missing = append(n.Missing, fmt.Sprintf("one adapter of %[1]s was tested, and the pool may have more: "+
				"write --pool %[1]s=N, where N is the number of its adapters. The plugin has given no report: %[2]s", request.resource, n.gap))
		}
	}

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

		for i, port := range n.Ports {
			if isOfAdapter(port) {
				n.Ports[i].History, n.Ports[i].Problem = n.historyOf(a), a.problem
			}
		}
	}
}

// mayHaveOnlyPartOf reports whether a pool without a report may be perDevice, and have more adapters than the pod has got.
func (n *testNode) mayHaveOnlyPartOf(request poolRequest) bool {
	devices := map[string]bool{}
	for _, port := range n.Ports {
		if port.Pool == request.resource {
			devices[port.Device] = true
		}
	}
	mayBePerDevice := len(devices) > 0 && int64(len(devices)) <= request.slots
	return n.mayHideAdapters() && mayBePerDevice && request.slots < n.slots[request.resource].All
}

// historyOf is for those of an adapter's ports that have no link.
func (n *testNode) historyOf(a adapter) fabrictest.History {
	ports := 0
	for _, port := range n.Ports {
		if port.Device == a.name {
			ports++
		}
	}
	switch {
	case n.report.Version == 0: // a plugin of an earlier release does not tell
		return fabrictest.UnknownHistory
	case a.problem == "":
		return fabrictest.NeverLinked
	case ports == 1:
		return fabrictest.HasFault
	}
	return fabrictest.UnknownHistory // the problem may be that of another port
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
