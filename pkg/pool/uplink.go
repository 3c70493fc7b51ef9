package pool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// bootingTime is how long after its boot a host may take to get its default route, as from DHCP.
const bootingTime = 2 * time.Minute

// An uplink is what carries the node's own traffic. Root in a pod that has
// such an adapter can read all of its frames, if it has NET_RAW.
type uplink struct {
	// Routes are the first default routes that were seen in this boot. They are kept,
	// so that a route that fails over to a rail does not take that rail out of its pool.
	Routes []rdma.DefaultRoute `json:"routes,omitempty"`
	// Keys are those of the adapters below the route. A bond can have more than one.
	Keys []string `json:"keys,omitempty"`
	// None tells that other adapters have a default route too. They are then rails, and none is the uplink.
	None bool `json:"none,omitempty"`
}

// after returns the uplink after a scan. The routes are traced again each time, since an RDMA driver can load late.
// An adapter that was traced before stays the uplink, also while it is away or its interface has a new name.
func (u uplink) after(host rdma.Host) uplink {
	if len(u.Routes) == 0 {
		u.Routes = host.DefaultRoutes
	}
	if len(u.Routes) == 0 || u.None {
		return u
	}
	best := slices.MinFunc(u.Routes, func(a, b rdma.DefaultRoute) int { return cmp.Compare(a.Metric, b.Metric) })
	keys := slices.Concat(u.Keys, adaptersBelow(best, host))
	slices.Sort(keys)
	u.Keys = slices.Compact(keys)

	isOther := func(key string) bool { return !slices.Contains(u.Keys, key) }
	leadsElsewhere := func(route rdma.DefaultRoute) bool { return slices.ContainsFunc(adaptersBelow(route, host), isOther) }
	if len(u.Keys) > 0 && slices.ContainsFunc(u.Routes, leadsElsewhere) {
		return uplink{Routes: u.Routes, None: true}
	}
	return u
}

func adaptersBelow(route rdma.DefaultRoute, host rdma.Host) (keys []string) {
	for _, d := range host.Devices {
		if mayBeUplink(d) && d.IsBelow(route) {
			keys = append(keys, d.Key)
		}
	}
	return keys
}

// mayBeUplink is false for a software device, which cannot read its interface's other frames.
func mayBeUplink(d rdma.Device) bool {
	return d.Kind != rdma.Software && slices.ContainsFunc(d.Ports, func(port rdma.Port) bool { return port.LinkLayer == rdma.Ethernet })
}

func (u uplink) has(d rdma.Device) bool { return slices.Contains(u.Keys, d.Key) }

// applyUplinkRule takes the uplink out of the members, if the pool has withholdUplink.
func (p *Pool) applyUplinkRule(u uplink, before poolMemory, in Input, now time.Time) {
	switch booted := in.BootTime.Add(bootingTime); {
	case !p.Config.WithholdUplink:
		p.noteGrantedUplink(u)
	case len(u.Routes) == 0 && (in.Host.RoutesUnknown || now.Before(booted)):
		p.awaitRoute()
		p.memory.KeepsUplink = before.KeepsUplink
		if p.AwaitsRoute() {
			p.deadlines = append(p.deadlines, booted)
		}
	case p.mustKeepUplink(u, before, in):
		p.memory.KeepsUplink = true
		resource := p.Config.Resource()
		p.notice(UplinkKept, resource, resource+" still has the node's uplink, since withholdUplink would take all of its healthy slots: "+
			"remove that key or the pool, or send this instance SIGHUP to let the pool become empty")
	default:
		p.withholdUplink(u, before)
		p.memory.KeepsUplink = before.KeepsUplink && len(p.uplinks) == 0 // its driver may not be loaded yet
	}
}

func (p *Pool) noteGrantedUplink(u uplink) {
	for i, d := range p.host.Devices {
		if p.Verdicts[i].In && u.has(d) {
			p.Verdicts[i].Reason += `. It is the node's uplink, with its default route, so root in a pod could read the node's traffic: "withholdUplink": true keeps it out`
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

// AwaitsRoute reports whether the pool waits for the host's default route.
func (p *Pool) AwaitsRoute() bool { return len(p.awaiting) > 0 }

// withholdUplink also covers an uplink that was withheld for another cause, which is then no problem of the pool.
func (p *Pool) withholdUplink(u uplink, before poolMemory) {
	if before.Selectors+before.Exclude == p.Selection() { // an uplink that is away still counts
		p.memory.Uplinks = slices.DeleteFunc(slices.Clone(before.Uplinks), func(key string) bool { return !slices.Contains(u.Keys, key) })
	}
	for i, d := range p.host.Devices {
		v := &p.Verdicts[i]
		if isSelected := v.In || v.Cause != ""; !isSelected || !u.has(d) {
			continue
		}
		*v = Verdict{Device: d.Name, Uplink: true, near: true,
			Reason: `withheld, since it is the node's uplink, with its default route: to give it to pods, remove "withholdUplink" from the pool`}
		p.uplinks = append(p.uplinks, p.takeOut(d)...)
		if !slices.Contains(p.memory.Uplinks, d.Key) {
			p.memory.Uplinks = append(p.memory.Uplinks, d.Key)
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

// mustKeepUplink reports whether an upgrade would empty a pool that the older instance serves. This instance then
// stands by, which stops the rollout. It also keeps the uplink, so that nothing is lost if the older one is deleted.
func (p *Pool) mustKeepUplink(u uplink, before poolMemory, in Input) bool {
	wasServed, otherWorking := false, 0
	for _, m := range p.Members {
		if u.has(m.Device) {
			_, wasMember := before.Devices[m.Device.Key]
			wasServed = wasServed || before.KeepsUplink || wasMember && in.HasPeer
		} else if slices.ContainsFunc(m.Ports, func(port rdma.Port) bool { return port.State == rdma.Active }) {
			otherWorking++
		}
	}
	needed := 1
	if p.Config.Health != nil {
		needed = max(1, p.Config.Health.MinActive)
	}
	return wasServed && otherWorking < needed
}

// hasOnlyUplink reports whether the withheld uplink is the only adapter of the pool that has ever worked.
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
	return fmt.Sprintf(`its only working adapter, %s, is the node's uplink: to give it to pods, remove "withholdUplink" from the pool`, p.uplinks[0].Device.Name)
}
