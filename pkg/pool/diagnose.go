package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// ExclusiveMode is the problem of every pool on a host that cannot share its devices.
var ExclusiveMode = Problem{
	Cause: Exclusive,
	Fact:  "the RDMA subsystem is in exclusive namespace mode, in which pods cannot share a device",
	Fix:   `run "rdma system set netns shared", or load ib_core with netns_mode=1`,
}

// evidence is what the earlier stages have found out about a pool.
type evidence struct {
	selection
	// devices holds, by key, each device that the pool has or has had.
	devices        map[string]deviceMemory
	deviceProblems []DeviceProblem
	// missing counts the adapters from before the reboot of which there is no trace.
	missing   int
	templates map[string]string
}

// A diagnosis has all problems of a pool.
type diagnosis struct {
	// problem tells why the pool cannot serve a pod. It is zero if the pool can.
	problem Problem
	devices []DeviceProblem
	others  []Problem
}

// diagnose finds out whether the pool's devices can serve a pod.
func (b builder) diagnose(e evidence) diagnosis {
	found := diagnosis{devices: e.deviceProblems}
	isEmpty := len(e.members) == 0
	tooLong := longVariable(e.templates, e.members)
	switch {
	case !b.isScanned():
		found.problem = b.problem(NotScanned, "the host has not been scanned: "+b.in.ScanError.Error(), "")
	case b.in.Host.Exclusive:
		found.problem = b.problem(Exclusive, ExclusiveMode.Fact, ExclusiveMode.Fix)
	case isEmpty && len(e.deviceProblems) > 0:
		var causes string
		found.devices, causes = markNeeded(e.deviceProblems, nil)
		found.problem = b.problem(NoMembers, "no device is in the pool: "+causes, "")
	case isEmpty && len(e.withheld.uplinks) > 0:
		found.problem = b.onlyUplinkProblem(NoMembers, e)
	case len(b.in.Host.Devices) == 0:
		found.problem = b.problem(NoDevices, "no RDMA device was found in /sys/class/infiniband", "is the adapter's RDMA driver loaded?")
	case isEmpty:
		found.problem = b.problem(NoMembers, "no device is in the pool", "")
	case tooLong != "":
		found.problem = b.problem(TooLong, tooLong, "shorten env, or select fewer devices")
	case b.entry.Slots == 0:
		found.problem = b.problem(NoSlots, "rdmaHcaMax is 0", "set it to the number of pods that may share the pool")
	case b.entry.Health != nil:
		return b.applyMinActive(e)
	}
	return found
}

// applyMinActive checks that the pool has as many usable devices as minActiveDevices asks for.
func (b builder) applyMinActive(e evidence) diagnosis {
	usable := map[string]bool{}
	for _, m := range e.members {
		if m.Usable {
			usable[m.Device.Key] = true
		}
	}
	needed := b.entry.Health.MinActive
	if needed == config.AllDevices {
		needed = e.countAll(usable)
	}

	found := diagnosis{devices: e.deviceProblems}
	if len(usable) >= needed {
		return found
	}
	if needed == 1 && e.hasOnlyUplink() {
		found.problem = b.onlyUplinkProblem(TooFewDevices, e)
		return found
	}

	shortage := fmt.Sprintf("devices with an ACTIVE port: %d, needed: %d", len(usable), needed)
	reachable := e.countReachable(usable)
	if reachable >= needed {
		var causes string
		found.devices, causes = markNeeded(e.deviceProblems, usable)
		found.problem = b.problem(TooFewDevices, shortage+": "+cmp.Or(causes, "adapters are missing since the reboot"), "")
		return found
	}

	// The pool could not reach that number even if all of its devices worked. So it is no fault of the node.
	unmet := fmt.Sprintf("%s needs %d adapters, and this node shows no sign of more than %d", b.entry.Resource(), needed, reachable)
	found.others = []Problem{b.problem(Unmet, unmet, "")}
	if len(e.withheld.uplinks) > 0 {
		found.problem = b.problem(TooFewDevices, shortage+": the node's uplink does not count, since the pool has withholdUplink",
			"remove that key, or lower minActiveDevices")
	} else {
		found.problem = b.problem(TooFewDevices, shortage+": the selectors match too few devices",
			"run explain to see why the others are out, or lower minActiveDevices")
	}
	return found
}

// countAll returns how many devices "minActiveDevices": "all" asks for.
// It leaves out a device that is still on the host and no longer selected, such as a VF in a pod.
func (e evidence) countAll(usable map[string]bool) int {
	count := len(usable) + e.missing
	for _, problem := range e.deviceProblems {
		if !usable[problem.Subject] && !problem.isOptional {
			count++
		}
	}
	return count
}

// countReachable returns how many usable devices the pool would have if each problem were mended.
func (e evidence) countReachable(usable map[string]bool) int {
	known := maps.Clone(usable)
	for _, problem := range e.deviceProblems {
		known[problem.Subject] = true
	}
	return len(known) + e.missing
}

// markNeeded returns the problems with each device that is not usable marked as needed, and a text that describes those.
func markNeeded(problems []DeviceProblem, usable map[string]bool) (marked []DeviceProblem, text string) {
	const shown = 2
	marked = slices.Clone(problems)
	var messages []string
	for i, problem := range marked {
		if usable[problem.Subject] {
			continue
		}
		marked[i].Needed = true
		marked[i].InPoolProblem = len(messages) < shown
		messages = append(messages, problem.Message())
	}
	return marked, wording.Join(messages, "; ", shown)
}

// apiProblems tells which of the pool's APIs cannot give it to a pod, and why.
func (b builder) apiProblems() map[config.API]Problem {
	problems := map[config.API]Problem{}
	unwritten := b.in.Unwritten[b.entry.Resource()]
	for _, api := range b.in.apisOf(b.entry) {
		needsSpec := api == config.DRA || b.in.UseCDI
		switch {
		case b.in.APIs[api] != "":
			problems[api] = b.problem(NoDRA, b.in.APIs[api], "")
		case b.entry.UsesHook() && b.in.NoHookDir:
			problems[api] = b.problem(NoHookDir, "it offers nothing, since memlock and networks need --hook-dir",
				"add the component hook, or set the chart's hook.enabled")
		case b.entry.UsesHook() && unwritten != "":
			problems[api] = b.problem(NoCDISpec, "it offers nothing until its hook and its CDI spec are in place", unwritten)
		case needsSpec && unwritten != "":
			problems[api] = b.problem(NoCDISpec, "it offers nothing until its CDI spec is written", unwritten)
		}
	}
	return problems
}
