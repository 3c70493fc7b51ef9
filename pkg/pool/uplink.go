package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An uplinkRule tells how a pool has dealt with the uplink so far.
// It is empty in the state that a release without withholdUplink has saved.
type uplinkRule string

const (
	// ruleOff is for a pool without that key.
	ruleOff uplinkRule = "off"
	// ruleSuspended is for a pool that has the key, and still has the uplink. See [builder.mustKeepUplink].
	ruleSuspended uplinkRule = "suspended"
	ruleApplied   uplinkRule = "applied"
)

// uplinkMemory is what a pool remembers about withholdUplink.
type uplinkMemory struct {
	Rule uplinkRule `json:"rule,omitempty"`
	// Withheld holds the keys of the adapters that the rule keeps out. The pool does not miss them if they go.
	Withheld []string `json:"withheld,omitempty"`
	// Uncounted tells that the count of adapters from before the reboot does not include the uplink.
	Uncounted bool `json:"uncounted,omitempty"`
	// InCDIName tells that the CDI name of the whole pool still gives the uplink, so that older pods can restart with it.
	InCDIName bool `json:"inCDIName,omitempty"`
}

func (m uplinkMemory) afterReboot() uplinkMemory {
	return uplinkMemory{Rule: m.Rule, Uncounted: len(m.Withheld) > 0}
}

// afterDiagnosis takes the uplink out of the pool's CDI name once the pool is healthy, since new pods get that name too.
func (m uplinkMemory) afterDiagnosis(isHealthy bool) uplinkMemory {
	if isHealthy {
		m.InCDIName = false
	}
	return m
}

// An uplinkResult is a selection after withholdUplink.
type uplinkResult struct {
	selection selection
	memory    uplinkMemory
	problems  []Problem
	// followsRoutes tells that the host is booting, so that a new default route may change the result.
	followsRoutes bool
}

// What explain adds to the verdict of an adapter that has a default route, and is in the pool.
const (
	grantedUplinkRemark = ". It is the node's uplink, with its default route, so root in a pod could read the node's traffic: " +
		`"withholdUplink": true keeps it out`
	severalRoutesRemark = ". Several adapters have a default route, so withholdUplink treats them as rails, and keeps none out: " +
		"if this adapter carries the node's own traffic, exclude it"
)

// applyUplinkRule takes the uplink out of the selection, if the pool has withholdUplink.
func (b builder) applyUplinkRule(s selection) uplinkResult {
	uplink := b.node.Uplink
	if !b.entry.WithholdUplink {
		return uplinkResult{selection: b.withRemark(s, uplink.has, grantedUplinkRemark), memory: uplinkMemory{Rule: ruleOff}}
	}

	r := uplinkResult{selection: s, memory: b.before.Uplink}
	r.memory.Withheld = nil
	if _, isKnown := b.in.Memory.Pools[b.entry.Resource()]; !isKnown {
		r.memory.Rule = ruleApplied
	}
	r.followsRoutes = b.in.isBooting(b.now) && slices.ContainsFunc(b.in.Host.Devices, mayBeUplink)
	if r.followsRoutes {
		r.selection.deadlines = append(slices.Clone(s.deadlines), b.in.BootTime.Add(bootingTime))
	}

	routeMayCome := len(uplink.Routes) == 0 && (r.followsRoutes || b.in.Host.RoutesUnknown)
	switch {
	case routeMayCome:
		r.selection = b.awaitRoute(r.selection)
	case b.mustKeepUplink(s.members, r.memory.Rule):
		r.memory.Rule = ruleSuspended
		r.problems = []Problem{b.problem(UplinkKept,
			b.entry.Resource()+" still has the node's uplink, since withholdUplink would leave the pool with no healthy slot",
			"remove that key or the pool, or send SIGHUP to the new instance of the plugin to let the pool become empty")}
	case uplink.None:
		hasDefaultRoute := func(d rdma.Device) bool { return slices.ContainsFunc(uplink.Routes, d.IsBelow) }
		r.selection = b.withRemark(r.selection, hasDefaultRoute, severalRoutesRemark)
	default:
		r.selection, r.memory = b.withholdUplink(r.selection, r.memory)
	}
	return r
}

// withRemark adds a remark to the verdict of each member to which it applies.
func (b builder) withRemark(s selection, applies func(rdma.Device) bool, remark string) selection {
	s.verdicts = slices.Clone(s.verdicts)
	for i, d := range b.in.Host.Devices {
		if s.verdicts[i].In && applies(d) {
			s.verdicts[i].Reason += remark
		}
	}
	return s
}

// awaitRoute withholds each member that could turn out to be the uplink.
func (b builder) awaitRoute(s selection) selection {
	const state = "withheld until the node has its default route, since withholdUplink must know which adapter carries that route"
	s.verdicts = slices.Clone(s.verdicts)
	for i, d := range b.in.Host.Devices {
		if s.verdicts[i].In && mayBeUplink(d) {
			s.verdicts[i] = withheldVerdict(d, AwaitingRoute, state, "")
		}
	}
	s.withheld.awaitingRoute, s.members = split(s.members, mayBeUplink)
	return s
}

// withholdUplink takes the uplink out. If it was already withheld for another cause, that problem is dropped.
func (b builder) withholdUplink(s selection, memory uplinkMemory) (selection, uplinkMemory) {
	const reason = "withheld, since it is the node's uplink, with its default route: " +
		`to give it to pods, remove "withholdUplink" from the pool`
	isUplink := b.node.Uplink.has
	s.verdicts = slices.Clone(s.verdicts)
	for i, d := range b.in.Host.Devices {
		isSelected := s.verdicts[i].In || s.verdicts[i].Problem.Exists()
		if !isSelected || !isUplink(d) {
			continue
		}
		s.verdicts[i] = Verdict{Device: d.Name, Reason: reason, Uplink: true, near: true}
		memory.Rule = ruleApplied
		memory.Withheld = append(memory.Withheld, d.Key)
		if _, wasMember := b.before.Devices[d.Key]; wasMember {
			memory.InCDIName = true
		}
	}
	var formerMembers, formerParentless []Member
	formerMembers, s.members = split(s.members, isUplink)
	formerParentless, s.withheld.parentless = split(s.withheld.parentless, isUplink)
	_, s.withheld.faulty = split(s.withheld.faulty, isUplink)
	s.withheld.uplinks = slices.Concat(formerMembers, formerParentless)
	return s, memory
}

// split returns the members whose device passes a test, and the rest.
func split(members []Member, test func(rdma.Device) bool) (passed, rest []Member) {
	for _, m := range members {
		if test(m.Device) {
			passed = append(passed, m)
		} else {
			rest = append(rest, m)
		}
	}
	return passed, rest
}

// mustKeepUplink reports whether an upgrade would empty a pool that was served with the uplink. This instance is then
// not ready, which stops the rollout. It also keeps the uplink, so that nothing is lost if the older instance is deleted.
func (b builder) mustKeepUplink(members []Member, rule uplinkRule) bool {
	isEdit := rule == ruleOff && !b.in.HasPeer // an edit that adds the key is no upgrade, and applies at once
	if rule == ruleApplied || isEdit {
		return false
	}
	uplinks, others := split(members, b.node.Uplink.has)
	wasServed := slices.ContainsFunc(uplinks, func(m Member) bool {
		_, wasMember := b.before.Devices[m.Device.Key]
		return wasMember || b.before.Awaited > 0 // a reboot leaves only the count of members
	})

	active := 0
	for _, m := range others {
		if hasActivePort(m.Ports) {
			active++
		}
	}
	needed := 1
	if b.entry.Health != nil {
		needed = max(1, b.entry.Health.MinActive)
	}
	return wasServed && active < needed
}

// hasOnlyUplink reports whether the withheld uplink is the only adapter of the pool that has ever worked.
// The second port of the node's management card often has no cable, and that is no fault of the node.
func (e evidence) hasOnlyUplink() bool {
	for _, r := range e.devices {
		if r.Worked {
			return false
		}
	}
	hasOtherAdapter := slices.ContainsFunc(e.deviceProblems, func(p DeviceProblem) bool { return !p.isOnlySpare() })
	return len(e.withheld.uplinks) > 0 && e.missing == 0 && !hasOtherAdapter
}

// onlyUplinkProblem is the problem of a pool that has no working adapter but the withheld uplink.
func (b builder) onlyUplinkProblem(cause Cause, e evidence) Problem {
	return b.problem(cause,
		fmt.Sprintf("its only working adapter, %s, is the node's uplink", e.withheld.uplinks[0].Device.Name),
		`connect another adapter, or remove "withholdUplink" from the pool to give pods the uplink`)
}
