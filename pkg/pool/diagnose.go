package pool

import (
	"cmp"
	"fmt"
	"maps"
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
			meant := r.Worked || len(m.Device.BondLinks(m.Ports[0])) > 0 // to have a cable
			needed := m.Problem.Cause != Down || meant && r.GraceSince.IsZero()
			p.addTrouble(m.Device.Key, m.Device.Name, m.Problem.Cause, m.Problem.Message, needed)
		}
		for _, port := range m.Ports {
			for _, problem := range degradations(m.Device, port) {
				if t := (Trouble{Problem: problem, Device: m.Device.Name, Needed: true, optional: true}); !slices.Contains(p.Troubles, t) {
					p.Troubles = append(p.Troubles, t)
				}
			}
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
	slices.SortStableFunc(p.Troubles, func(a, b Trouble) int { return rdma.CompareNames(a.Device+" "+a.Subject, b.Device+" "+b.Subject) })
}

func (p *Pool) addTrouble(key, device string, cause Cause, message string, needed bool) {
	p.Troubles = append(p.Troubles, Trouble{Problem: Problem{cause, key, message}, Device: device, Needed: needed, optional: cause == Left})
}

// diagnose finds out whether the pool's devices can serve a pod.
func (p *Pool) diagnose(in Input) {
	switch {
	case in.ScanError != nil:
		p.fail(NotScanned, "the host has not been scanned: "+in.ScanError.Error())
	case in.Host.Exclusive:
		p.fail(Exclusive, ExclusiveMode)
	case len(p.Members) == 0 && len(p.Troubles) > 0:
		p.fail(NoMembers, "no device is in the pool: "+p.needTroubles(nil))
	case len(p.Members) == 0 && len(p.uplinks) > 0:
		p.fail(NoMembers, p.onlyUplinkMessage())
	case len(in.Host.Devices) == 0:
		p.fail(NoDevices, "no RDMA device was found in /sys/class/infiniband: is the adapter's RDMA driver loaded?")
	case len(p.Members) == 0:
		p.fail(NoMembers, "no device is in the pool")
	case p.longVariable() != "":
		p.fail(TooLong, p.longVariable()+": shorten env, or select fewer devices")
		p.variables = map[string]string{}
	case p.Config.Slots == 0:
		p.fail(NoSlots, "rdmaHcaMax is 0: set it to the number of pods that may share the pool")
	case p.Config.Health != nil:
		p.countDevices()
	}
	p.memory.Healthy = p.problem.Cause == ""
	if p.memory.Healthy {
		p.memory.Uplink.InCDIName = false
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
		needed = len(usable) + p.missing
		for _, t := range p.Troubles {
			if !usable[t.Subject] && !t.optional {
				needed++
			}
		}
	}
	if len(usable) >= needed {
		return
	}
	if needed == 1 && p.hasOnlyUplink() {
		p.fail(TooFewDevices, p.onlyUplinkMessage())
		return
	}
	// A number that the pool could not reach even if all were well is no fault of the node.
	known := maps.Clone(usable)
	for _, t := range p.Troubles {
		known[t.Subject] = true
	}
	advice := "the selectors match too few devices: see in explain why the others are out, or lower minActiveDevices"
	if len(p.uplinks) > 0 {
		advice = "the node's uplink does not count, since the pool has withholdUplink: remove that key, or lower minActiveDevices"
	}
	if reachable := len(known) + p.missing; reachable < needed {
		p.notice(Unmet, p.Config.Resource(), fmt.Sprintf("%s needs %d adapters, and this node shows no sign of more than %d", p.Config.Resource(), needed, reachable))
	} else {
		advice = cmp.Or(p.needTroubles(usable), "adapters are missing since the reboot")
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
		case in.LacksHookDir && p.Config.UsesHook():
			p.failThrough(api, NoHookDir, "it offers nothing, since memlock and networks need --hook-dir: add the component hook, or set the chart's hook.enabled")
		case cause != "" && p.Config.UsesHook():
			p.failThrough(api, NoCDISpec, "it offers nothing until its hook and its CDI spec are in place: "+cause)
		case cause != "" && (api == config.DRA || in.UseCDI):
			p.failThrough(api, NoCDISpec, "it offers nothing until its CDI spec is written: is /var/run/cdi mounted writable, with room? "+cause)
		}
	}
}
