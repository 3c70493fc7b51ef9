package kubectl

// This file reads the counters of the tested ports. It asks the plugin's pod, since the kernel hides them from other pods.

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A reading has the counters of all nodes at one time.
type reading struct {
	ports map[fabrictest.Subject]fabrictest.Counters
	// gaps tells, by node, why its counters were not read.
	gaps map[string]fleet.Gap
}

func (r *testRun) readCounters(ctx context.Context) reading {
	nodes := r.activeNodes()
	ports := make([][]fabrictest.Subject, len(nodes))
	counters := make([][]fabrictest.Counters, len(nodes))
	gaps := make([]fleet.Gap, len(nodes))
	inParallel(ctx, r.messages, "Reading counters", len(nodes), func(i int) {
		for _, port := range nodes[i].Ports {
			if port.Unusable == "" { // a stuck adapter would block the read
				ports[i] = append(ports[i], fabrictest.Subject{Node: nodes[i].Name, Device: port.Device, Port: port.Number})
			}
		}
		counters[i], gaps[i] = r.askCounters(ctx, nodes[i], ports[i])
	})

	result := reading{ports: map[fabrictest.Subject]fabrictest.Counters{}, gaps: map[string]fleet.Gap{}}
	for i, n := range nodes {
		if gaps[i].Exists() {
			result.gaps[n.Name] = gaps[i]
		}
		for j, ofPort := range counters[i] {
			result.ports[ports[i][j]] = ofPort
		}
	}
	return result
}

// askCounters takes the answer of any installation on the node, since all see the same sysfs.
func (r *testRun) askCounters(ctx context.Context, n *testNode, ports []fabrictest.Subject) ([]fabrictest.Counters, fleet.Gap) {
	if !n.hasReport() {
		return nil, n.gap
	}
	if n.report.Version == 0 {
		return nil, fleet.Gap{Cause: "its plugin is of an earlier release"}
	}
	request := fabrictest.Request{Version: fabrictest.ProtocolVersion, Ports: ports}
	var firstGap fleet.Gap
	for _, p := range n.plugins {
		data, gap := r.ask(ctx, p, agentArguments(fabrictest.StepCounters, request)...)
		var reply fabrictest.Reply
		if json.Unmarshal(data, &reply) == nil && len(reply.Counters) == len(ports) {
			return reply.Counters, fleet.Gap{}
		}
		firstGap = cmp.Or(firstGap, gap, fleet.Gap{Cause: "the plugin's answer cannot be read"})
	}
	return nil, firstGap
}

// errorsSince returns the error counters that have risen on each port.
func (after reading) errorsSince(before reading) map[fabrictest.Subject]fabrictest.Counters {
	errors := map[fabrictest.Subject]fabrictest.Counters{}
	for port, counters := range after.ports {
		errors[port] = counters.ErrorsSince(before.ports[port])
	}
	return errors
}

// notes has a line for each cause for which either reading lacks some nodes.
func (after reading) notes(before reading) []string {
	gaps := maps.Clone(after.gaps)
	maps.Copy(gaps, before.gaps)
	nodesWith := map[string]int{}
	for _, gap := range gaps {
		nodesWith[gap.Cause]++
	}
	var notes []string
	for _, cause := range slices.Sorted(maps.Keys(nodesWith)) {
		notes = append(notes, fmt.Sprintf("Error counters were not read on %s: %s.", wording.Count(nodesWith[cause], "node"), cause))
	}
	return notes
}
