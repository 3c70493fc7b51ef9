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

// all returns each problem of the diagnosis.
func (d diagnosis) all() []Problem {
	var all []Problem
	if d.problem.Exists() {
		all = append(all, d.problem)
	}
	for _, problem := range d.devices {
		all = append(all, problem.Problem)
	}
	return append(all, d.others...)
}

// diagnose finds out whether the pool's devices can serve a pod.
func (b builder) diagnose(e evidence) diagnosis {
	found := diagnosis{devices: e.deviceProblems}
	isEmpty := len(e.members) == 0
	tooLong := longVariable(e.templates, e.members)
	hookFailures := b.hookProblems(e.members, takesPool)
	switch {
	case !b.isScanned():
		found.problem = b.problem(NotScanned, "the host has not been scanned: "+b.in.ScanError.Error(), "")
	case b.in.Host.Exclusive:
		found.problem = b.problem(Exclusive, ExclusiveMode.Fact, ExclusiveMode.Fix)
		hadAdapters := len(b.before.Devices) > 0 || b.before.Awaited > 0
		found.problem.History = b.historyOfPool(hadAdapters)
	case isEmpty && len(e.deviceProblems) > 0 && !e.hasOnlyUplink():
		var causes string
		found.devices, causes = e.explainShortage(nil, 1)
		found.problem = b.problem(NoMembers, "no device is in the pool: "+causes, "")
	case isEmpty && len(e.withheld.uplinks) > 0:
		found.problem = b.onlyUplinkProblem(NoMembers, e)
	case len(b.in.Host.Devices) == 0:
		found.problem = b.problem(NoDevices, "no RDMA device was found in /sys/class/infiniband", "check that the adapter's RDMA driver is loaded")
	case isEmpty:
		found.problem = b.problem(NoMembers, "no device is in the pool", "")
	case tooLong != "":
		found.problem = b.problem(TooLong, tooLong, "shorten env, or select fewer devices")
	case b.entry.Slots == 0:
		found.problem = b.problem(NoSlots, "rdmaHcaMax is 0", "set it to the number of pods that may share the pool")
	case len(hookFailures) > 0:
		found.problem = hookFailures[0]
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

	shortage := fmt.Sprintf("working devices: %d, needed: %d", len(usable), needed)
	reachable := e.countReachable(usable)
	if reachable >= needed {
		var causes string
		found.devices, causes = e.explainShortage(usable, needed)
		found.problem = b.problem(TooFewDevices, shortage+": "+causes, "")
		return found
	}

	// The pool could not reach that number even if all of its devices worked. A card
	// that was dead on arrival looks the same as a number that is too high, so the fix names both.
	signs := fmt.Sprintf("the plugin finds only %d", reachable)
	fix := "if other nodes of this kind have more, this one lacks an adapter: see lspci and dmesg. " +
		"If not, correct the selectors or minActiveDevices"
	if len(e.withheld.uplinks) > 0 {
		signs += " besides the node's uplink, which withholdUplink keeps out"
		fix += ", or remove withholdUplink"
	}
	if near := b.twinsLeftOut(e.selection); near != "" {
		signs += " (" + near + ")"
	}
	found.others = []Problem{b.problem(Unmet, fmt.Sprintf("%s needs %d adapters, and %s", b.entry.Resource(), needed, signs), fix)}
	found.problem = b.problem(TooFewDevices, shortage+": "+signs, "")
	return found
}

// twinsLeftOut tells why the selectors do not match the devices that are of the same model as a member.
func (b builder) twinsLeftOut(s selection) string {
	var twins []Verdict
	for i, d := range b.in.Host.Devices {
		verdict := s.verdicts[i]
		isTwin := slices.ContainsFunc(s.members, func(m Member) bool { return isSameModel(m.Device.PCI, d.PCI) })
		isUnmatched := !verdict.In && !verdict.Uplink && !verdict.Problem.Exists()
		if isTwin && isUnmatched {
			twins = append(twins, verdict)
		}
	}
	return nearMatches(twins)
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

// countRecoverable returns how many usable devices the pool would have if it got back all that it has lost.
func (e evidence) countRecoverable(usable map[string]bool) int {
	known := map[string]bool{}
	maps.Copy(known, usable)
	for _, problem := range e.deviceProblems {
		if !problem.isOnlySpare() {
			known[problem.Subject] = true
		}
	}
	return len(known) + e.missing
}

// explainShortage returns a text that describes why fewer devices are usable than are needed.
// If the pool cannot do without its spare devices, they are no longer spare in the problems that it returns.
func (e evidence) explainShortage(usable map[string]bool, needed int) (problems []DeviceProblem, text string) {
	const shown = 2
	needsSpares := e.countRecoverable(usable) < needed
	problems = slices.Clone(e.deviceProblems)
	var messages []string
	for i, problem := range problems {
		if usable[problem.Subject] || problem.isOnlySpare() && !needsSpares {
			continue
		}
		problems[i].Spare = false
		problems[i].InPoolProblem = len(messages) < shown
		messages = append(messages, problem.Message())
	}
	return problems, cmp.Or(wording.Join(messages, "; ", shown), "adapters are missing since the reboot")
}

// apiProblems tells which of the pool's APIs cannot give it to a pod, and why.
func (b builder) apiProblems(members []Member) map[config.API]Problem {
	problems := map[config.API]Problem{}
	unwritten := b.in.Unwritten[b.entry.Resource()]
	notInstalled := func(fact string) Problem {
		problem := b.problem(NoCDISpec, fact, unwritten)
		problem.History = b.historyOfPool(b.before.Installed != "" && b.before.Installed == b.installation(members))
		return problem
	}
	for _, api := range b.in.apisOf(b.entry) {
		needsSpec := api == config.DRA || b.in.UseCDI
		switch {
		case b.in.APIs[api] != "":
			problems[api] = b.problem(NoDRA, b.in.APIs[api], "")
		case b.entry.UsesHook() && b.in.NoHookDir:
			problems[api] = b.problem(NoHookDir, "it offers nothing, since memlock and networks need --hook-dir",
				"add the component hook, or set the chart's hook.enabled")
		case b.entry.UsesHook() && unwritten != "":
			problems[api] = notInstalled("it offers nothing until its hook and its CDI spec are in place")
		case needsSpec && unwritten != "":
			problems[api] = notInstalled("it offers nothing until its CDI spec is written")
		}
	}
	return problems
}
