package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/natural"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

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

// checkMeans fails a pool that no API can give to a pod.
func (p *Pool) checkMeans(in Input) {
	hasSlots := p.Config.Allows(config.DevicePlugin)
	if refusal := in.Refusals[config.DRA]; refusal != "" {
		p.ClaimCause, p.ClaimProblem = NoDRA, refusal
		if !hasSlots {
			p.fail(NoDRA, refusal)
		}
	}
	if err := in.Unwritten[p.Config.Resource()]; err != nil {
		p.ClaimCause = NoCDISpec
		p.ClaimProblem = fmt.Sprintf("it offers nothing until its CDI spec is written: is /var/run/cdi mounted writable, with room? %v", err)
		if !hasSlots || !in.SlotsNeedNoCDI {
			p.fail(NoCDISpec, p.ClaimProblem)
		}
	}
}
