package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An uplinkRule tells how a pool has dealt with the uplink so far.
// It is empty in the state that a release without withholdUplink has saved.
type uplinkRule string

const (
	// ruleOff is for a pool without that key.
	ruleOff uplinkRule = "off"
	// ruleSuspended is for a pool that has the key, and still has the uplink. See [Pool.mustKeepUplink].
	ruleSuspended uplinkRule = "suspended"
	ruleApplied   uplinkRule = "applied"
)

// uplinkMemory is what a pool remembers about withholdUplink.
type uplinkMemory struct {
	Rule uplinkRule `json:"rule,omitempty"`
	// Withheld holds the keys of the adapters that it keeps out. The pool does not miss them if they go.
	Withheld []string `json:"withheld,omitempty"`
	// Uncounted tells that the count of adapters from before the reboot does not include the uplink.
	Uncounted bool `json:"uncounted,omitempty"`
	// InCDIName tells that the CDI name of the whole pool still gives the uplink, so that the pods from before can
	// restart with it. New pods get the same name, so this ends as soon as the pool has a healthy slot.
	InCDIName bool `json:"inCDIName,omitempty"`
}

func (m uplinkMemory) afterReboot() uplinkMemory {
	return uplinkMemory{Rule: m.Rule, Uncounted: len(m.Withheld) > 0}
}

// applyUplinkRule takes the uplink out of the members, if the pool has withholdUplink.
func (p *Pool) applyUplinkRule(u uplink, in Input, now time.Time) {
	before, isKnown := in.Memory.Pools[p.Config.Resource()]
	if !p.Config.WithholdUplink {
		p.memory.Uplink = uplinkMemory{Rule: ruleOff}
		p.noteGrantedUplink(u)
		return
	}
	p.memory.Uplink = before.Uplink
	p.memory.Uplink.Withheld = nil
	if !isKnown {
		p.memory.Uplink.Rule = ruleApplied
	}
	p.followsRoutes = in.isBooting(now) && slices.ContainsFunc(p.host.Devices, mayBeUplink)
	if p.followsRoutes {
		p.deadlines = append(p.deadlines, in.BootTime.Add(bootingTime))
	}
	routeMayCome := len(u.Routes) == 0 && (p.followsRoutes || in.Host.RoutesUnknown)
	switch {
	case routeMayCome:
		p.awaitRoute()
	case p.mustKeepUplink(u, before, in.HasPeer):
		p.memory.Uplink.Rule = ruleSuspended
		resource := p.Config.Resource()
		p.notice(UplinkKept, resource, resource+" still has the node's uplink, since withholdUplink would take all of its healthy slots: "+
			"remove that key or the pool, or send this instance SIGHUP to let the pool become empty")
	case u.None:
		p.noteSeveralRoutes(u)
	default:
		p.withholdUplink(u, before)
	}
}

// FollowsRoutes reports whether a new default route could change the pool. That is so only while the host boots.
func (p *Pool) FollowsRoutes() bool { return p.followsRoutes }

func (p *Pool) noteGrantedUplink(u uplink) {
	for i, d := range p.host.Devices {
		if p.Verdicts[i].In && u.has(d) {
			p.Verdicts[i].Reason += `. It is the node's uplink, with its default route, so root in a pod could read the node's traffic: "withholdUplink": true keeps it out`
		}
	}
}

func (p *Pool) noteSeveralRoutes(u uplink) {
	for i, d := range p.host.Devices {
		if p.Verdicts[i].In && slices.ContainsFunc(u.Routes, d.IsBelow) {
			p.Verdicts[i].Reason += ". It has a default route, as another adapter has, so withholdUplink takes them for rails: if it carries the node's own traffic, exclude it"
		}
	}
}

// awaitRoute withholds each member that could turn out to be the uplink.
func (p *Pool) awaitRoute() {
	for i, d := range p.host.Devices {
		if v := &p.Verdicts[i]; v.In && mayBeUplink(d) {
			v.In, v.Cause = false, AwaitingRoute
			v.Reason = "withheld until the node has its default route, since withholdUplink must know which adapter carries that"
			p.awaiting = append(p.awaiting, p.takeOut(d)...)
		}
	}
}

// withholdUplink also covers an uplink that was withheld for another cause, which is then no problem of the pool.
func (p *Pool) withholdUplink(u uplink, before poolMemory) {
	memory := &p.memory.Uplink
	for i, d := range p.host.Devices {
		isSelected := p.Verdicts[i].In || p.Verdicts[i].Cause != ""
		if !isSelected || !u.has(d) {
			continue
		}
		p.Verdicts[i] = Verdict{
			Device: d.Name, Uplink: true, near: true,
			Reason: `withheld, since it is the node's uplink, with its default route: to give it to pods, remove "withholdUplink" from the pool`,
		}
		p.uplinks = append(p.uplinks, p.takeOut(d)...)
		memory.Rule = ruleApplied
		memory.Withheld = append(memory.Withheld, d.Key)
		if _, wasMember := before.Devices[d.Key]; wasMember {
			memory.InCDIName = true
		}
	}
}

// takeOut removes a device from the members and from those without a parent, and returns what it was there.
func (p *Pool) takeOut(d rdma.Device) (taken []Member) {
	take := func(m Member) bool {
		if m.Device.Key == d.Key {
			taken = append(taken, m)
		}
		return m.Device.Key == d.Key
	}
	p.Members, p.parentless = slices.DeleteFunc(p.Members, take), slices.DeleteFunc(p.parentless, take)
	return taken
}

// mustKeepUplink reports whether an upgrade would empty a pool that was served with the uplink. This instance is then
// not ready, which stops the rollout. It also keeps the uplink, so that nothing is lost if the older one is deleted.
// An edit that adds the key is no upgrade, and applies at once.
func (p *Pool) mustKeepUplink(u uplink, before poolMemory, hasPeer bool) bool {
	rule := p.memory.Uplink.Rule
	if rule == ruleApplied || rule == ruleOff && !hasPeer {
		return false
	}
	wasServed, othersActive := false, 0
	for _, m := range p.Members {
		_, wasMember := before.Devices[m.Device.Key]
		switch {
		case u.has(m.Device):
			wasServed = wasServed || wasMember || before.Awaited > 0 // a reboot leaves only the count of members
		case slices.ContainsFunc(m.Ports, func(port rdma.Port) bool { return port.State == rdma.Active }):
			othersActive++
		}
	}
	needed := 1
	if p.Config.Health != nil {
		needed = max(1, p.Config.Health.MinActive)
	}
	return wasServed && othersActive < needed
}

// hasOnlyUplink reports whether the withheld uplink is the only adapter of the pool that has worked in this boot.
// The second port of the node's management card often has no cable, and that is no fault of the node.
func (p *Pool) hasOnlyUplink() bool {
	for _, r := range p.memory.Devices {
		if r.Worked {
			return false
		}
	}
	return len(p.uplinks) > 0 && p.missing == 0
}

// onlyUplinkMessage is the problem of a pool for which [Pool.hasOnlyUplink] is true.
func (p *Pool) onlyUplinkMessage() string {
	return fmt.Sprintf(`its only working adapter, %s, is the node's uplink: connect another adapter, or remove "withholdUplink" from the pool to give pods the uplink`,
		p.uplinks[0].Device.Name)
}
