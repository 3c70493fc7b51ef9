package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// findTroubles lists the members that are not healthy, and the devices that should be members.
func (p *Pool) findTroubles(host rdma.Host) {
	for _, m := range p.Members {
		if m.Problem.Cause != "" {
			r := p.memory.Devices[m.Device.Key]
			needed := m.Problem.Cause != Down || r.Worked && r.GraceSince.IsZero()
			p.addTrouble(m.Device.Key, m.Device.Name, m.Problem.Cause, m.Problem.Message, needed)
		}
	}
	present, names := make(map[string]bool, len(host.Devices)), make(map[string]bool, len(host.Devices))
	for i, d := range host.Devices {
		present[d.Key], names[d.Name] = true, true
		_, wasMember := p.memory.Devices[d.Key]
		switch v, name := p.Verdicts[i], wording.Valid(d.Name); {
		case v.In:
		case v.Cause != "":
			p.addTrouble(d.Key, name, v.Cause, name+" is "+v.Reason, true)
		case wasMember && !host.Exclusive: // a VF or an SF is meant to go into a pod
			p.addTrouble(d.Key, name, Left, name+" has left the pool: "+v.Reason, d.Kind == rdma.PF)
		}
	}
	for key, r := range p.memory.Devices {
		if name := r.Name; !present[key] {
			if names[name] {
				name = key
			}
			p.addTrouble(key, name, Lost, fmt.Sprintf(
				"%s (%s) is lost: it is gone from the host: see dmesg, or send the plugin SIGHUP if it was removed on purpose", r.Name, key), true)
		}
	}
	slices.SortFunc(p.Troubles, func(a, b Trouble) int { return rdma.CompareNames(a.Device+" "+a.Subject, b.Device+" "+b.Subject) })
}

func (p *Pool) addTrouble(key, device string, cause Cause, message string, needed bool) {
	p.Troubles = append(p.Troubles, Trouble{Problem: Problem{cause, key, message}, Device: device, Needed: needed})
}

// diagnose finds out whether the pool's devices can serve a pod.
func (p *Pool) diagnose(in Input) {
	if in.ScanError == nil {
		p.findTroubles(in.Host)
	}
	switch {
	case in.ScanError != nil:
		p.fail(NotScanned, "the host has not been scanned: "+in.ScanError.Error())
	case in.Host.Exclusive:
		p.fail(Exclusive, ExclusiveMode)
	case len(p.Members) == 0 && len(p.Troubles) > 0:
		p.fail(NoMembers, "no device is in the pool: "+p.needTroubles(nil))
	case len(in.Host.Devices) == 0:
		p.fail(NoDevices, "no RDMA device was found in /sys/class/infiniband: is the adapter's RDMA driver loaded?")
	case len(p.Members) == 0:
		p.fail(NoMembers, "no device is in the pool")
	case p.Config.Slots == 0:
		p.fail(NoSlots, "rdmaHcaMax is 0: set it to the number of pods that may share the pool")
	case p.Config.Health != nil:
		p.countDevices()
	}
	p.memory.Healthy = p.problem.Cause == ""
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
			if !usable[t.Subject] && t.Cause != Left {
				needed++
			}
		}
	}
	if len(usable) >= needed {
		return
	}
	advice := p.needTroubles(usable)
	if advice == "" {
		advice = "the selectors match too few devices: see in explain why the others are out, or lower minActiveDevices"
	}
	p.fail(TooFewDevices, fmt.Sprintf("devices with an ACTIVE port: %d, needed: %d: %s", len(usable), needed, advice))
}

// needTroubles marks the devices that are not usable as needed, and describes them.
func (p *Pool) needTroubles(usable map[string]bool) string {
	const shown = 2
	var messages []string
	for i, t := range p.Troubles {
		if !usable[t.Subject] {
			p.Troubles[i].Needed = true
			p.Troubles[i].InProblem = len(messages) < shown
			messages = append(messages, t.Message)
		}
	}
	return wording.Join(messages, "; ", shown)
}

// checkAPIs finds out which APIs cannot give the pool to a pod.
func (p *Pool) checkAPIs(in Input) {
	for _, api := range p.APIs {
		switch cause := in.Unwritten[p.Config.Resource()]; {
		case in.APIs[api] != "":
			p.failThrough(api, NoDRA, in.APIs[api])
		case cause != "" && (api == config.DRA || in.UseCDI):
			p.failThrough(api, NoCDISpec, "it offers nothing until its CDI spec is written: is /var/run/cdi mounted writable, with room? "+cause)
		}
	}
}
