package pool

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/natural"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// recall keeps the devices that the pool has had, unless its selectors have
// changed or they are excluded now. Of a lost one only the name and the key are known.
func (p *Pool) recall(before poolMemory, matcher selector.Matcher, host rdma.Host) {
	p.memory.Devices = make(map[string]record, len(p.Members))
	if before.Selectors != p.memory.Selectors {
		return
	}
	present := make(map[string]rdma.Device, len(host.Devices))
	for _, d := range host.Devices {
		present[d.Key] = d
	}
	for key, r := range before.Devices {
		d, ok := present[key]
		if !ok {
			d = rdma.Device{Name: r.Name, NUMANode: r.NUMANode, PCI: rdma.PCI{Address: key}}
		}
		if _, byName := p.memory.Excluded[key]; !byName && matcher.Excludes(d) == "" {
			p.memory.Devices[key] = record{Name: r.Name, NUMANode: r.NUMANode, Worked: r.Worked}
		}
	}
	p.forgetRenamed()
}

// judge decides the health of each member, and records it.
//
// A grace period keeps health but never restores it: a device that comes back
// with a dead port gets none, nor does one that joins an unhealthy pool.
func (p *Pool) judge(before poolMemory, ports map[string]portRecord, now time.Time) {
	graceForNewDevices := len(before.Devices) == 0 || before.Healthy
	for i := range p.Members {
		m := &p.Members[i]
		m.Cause, m.problem = examine(*m, p.Config.Health, ports)
		last, seen := before.Devices[m.Device.Key]
		r := record{Name: m.Device.Name, NUMANode: m.Device.NUMANode, Member: true, Working: m.Cause == ""}
		r.Worked = r.Working || last.Worked
		switch {
		case p.Config.Health == nil || m.Cause != Down && m.Cause != NotAnswering:
		case last.Working || !seen && graceForNewDevices:
			r.GraceSince = now
		default:
			r.GraceSince = last.GraceSince
		}
		m.Usable = r.Working || p.Config.Health == nil || now.Before(r.GraceSince.Add(p.Config.Health.Grace))
		if !m.Usable {
			r.GraceSince = time.Time{}
		}
		p.memory.Devices[m.Device.Key] = r
	}
}

// examine returns why none of a member's ports is good, with a message. rule may be nil.
func examine(m Member, rule *config.Health, ports map[string]portRecord) (cause Cause, message string) {
	if rule == nil {
		rule = &config.Health{}
	}
	cause, message = Down, m.Ports[0].String()
	if m.Device.Unanswered {
		return NotAnswering, m.Device.Name + " " + message
	}
	for _, port := range m.Ports {
		switch {
		case rule.LimitsFlaps && ports[portKey(m.Device, port.Number)].Peak > rule.MaxFlaps:
			cause = Flapping
			message = fmt.Sprintf("port %d is flapping: it left ACTIVE more than %d times in 10 minutes, and counts as down "+
				"until it has been steady for 10 minutes: check the cable", port.Number, rule.MaxFlaps)
		case port.State != rdma.Active:
		case port.RateGbps > 0 && port.RateGbps < rule.MinRateGbps:
			cause = Slow
			message = fmt.Sprintf("port %d is slow: it runs at %g Gb/s, and minRateGbps is %g: check the cable and the switch port",
				port.Number, port.RateGbps, rule.MinRateGbps)
		default:
			return "", ""
		}
	}
	return cause, m.Device.Name + " " + message
}

// forgetRenamed drops the old key of a software device whose netdev has a new name.
func (p *Pool) forgetRenamed() {
	for _, m := range p.Members {
		if d := m.Device; d.Kind == rdma.Software {
			maps.DeleteFunc(p.memory.Devices, func(key string, r record) bool { return r.Name == d.Name && key != d.Key })
		}
	}
}

// findTroubles lists the members that are not healthy, and the devices that should be members.
func (p *Pool) findTroubles(host rdma.Host) {
	for _, m := range p.Members {
		if m.Cause != "" {
			inGrace := p.Config.Health != nil && m.Usable
			missed := m.Cause != Down || p.memory.Devices[m.Device.Key].Worked && !inGrace
			p.addTrouble(m.Device.Key, m.Device.Name, m.Cause, m.problem, missed)
		}
	}
	present := make(map[string]bool, len(host.Devices))
	for i, d := range host.Devices {
		present[d.Key] = true
		_, wasMember := p.memory.Devices[d.Key]
		switch v, name := p.Verdicts[i], brief.Valid(d.Name); {
		case v.In:
		case v.Cause != "":
			p.addTrouble(d.Key, name, v.Cause, name+" is "+v.Reason, true)
		case wasMember && !host.Exclusive: // a VF or an SF is meant to go into a pod
			p.addTrouble(d.Key, name, Left, name+" has left the pool: "+v.Reason, d.Kind == rdma.PF)
		}
	}
	for key, r := range p.memory.Devices {
		if !present[key] {
			p.addTrouble(key, r.Name, Lost, fmt.Sprintf(
				"%s (%s) is lost: it is gone from the host: see dmesg, or send the plugin SIGHUP if it was removed on purpose", r.Name, key), true)
		}
	}
	slices.SortFunc(p.Troubles, func(a, b Trouble) int { return natural.Compare(a.Device+" "+a.Key, b.Device+" "+b.Key) })
}

func (p *Pool) addTrouble(key, device string, cause Cause, message string, missed bool) {
	p.Troubles = append(p.Troubles, Trouble{Key: key, Device: device, Cause: cause, Message: message, Missed: missed})
}

// diagnose finds out whether the pool can have a Healthy slot.
func (p *Pool) diagnose(in Input) {
	switch {
	case in.ScanError != nil:
		p.fail(NotScanned, "the host has not been scanned: "+in.ScanError.Error())
	case in.Host.Exclusive:
		p.fail(Exclusive, ExclusiveMode)
	case len(p.Members) == 0 && len(p.Troubles) > 0:
		p.fail(NoMembers, "no device is in the pool: "+p.missTroubles(nil))
	case len(in.Host.Devices) == 0:
		p.fail(NoDevices, "no RDMA device was found in /sys/class/infiniband: is the adapter's RDMA driver loaded?")
	case len(p.Members) == 0:
		p.fail(NoMembers, "no device is in the pool")
	case p.Config.Slots == 0:
		p.fail(NoSlots, "rdmaHcaMax is 0: set it to the number of pods that may share the pool")
	case p.Config.Health != nil:
		p.countDevices()
	}
}

// countDevices applies minActiveDevices. "all" does not ask for a device that
// is still on the host and no longer selected, such as a VF in a pod.
func (p *Pool) countDevices() {
	usable := map[string]bool{}
	for _, m := range p.Members {
		if m.Usable {
			usable[m.Device.Key] = true
		}
	}
	needed := p.Config.Health.MinActive
	if needed == config.AllDevices {
		needed = len(usable)
		for _, t := range p.Troubles {
			if !usable[t.Key] && t.Cause != Left {
				needed++
			}
		}
	}
	if len(usable) >= needed {
		return
	}
	advice := p.missTroubles(usable)
	if advice == "" {
		advice = "the selectors match too few devices: see in explain why the others are out, or lower minActiveDevices"
	}
	p.fail(TooFewDevices, fmt.Sprintf("devices with an ACTIVE port: %d, needed: %d: %s", len(usable), needed, advice))
}

// missTroubles marks the devices that are not usable as missed, and describes them.
func (p *Pool) missTroubles(usable map[string]bool) string {
	const shown = 2
	var messages []string
	for i, t := range p.Troubles {
		if !usable[t.Key] {
			p.Troubles[i].Missed = true
			p.Troubles[i].InProblem = len(messages) < shown
			messages = append(messages, t.Message)
		}
	}
	return brief.Join(messages, "; ", shown)
}

// Serves reports whether new pods may get a member, whatever the API.
func (p *Pool) Serves(m Member) bool { return p.serving && m.Usable }

// Claimable counts the devices that DRA offers: each member that is served, or one for the whole pool.
func (p *Pool) Claimable() int {
	n := 0
	for _, m := range p.Members {
		if p.Serves(m) && p.ClaimCause == "" {
			n++
		}
	}
	if !p.Config.PerDevice {
		return min(n, 1)
	}
	return n
}
