package check

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// choosePorts returns the ports that a library is to use, and whether its list must be set for that.
// A list that the job has set itself stays, if it selects only granted ports that work.
// Without such a list, the library gets the working ports that are meant for it.
func (e *examination) choosePorts(
	preset string, settings map[string]string, working []*port,
) (ports []*port, needsList bool, findings []Finding) {
	variable := config.Libraries[preset].List
	text := settings[variable]
	if text == "" {
		hasMapping := preset == "nvshmem" && settings["NVSHMEM_HCA_PE_MAPPING"] != "" // a list would override it
		return working, !hasMapping, nil
	}
	if e.isFromPool(preset, text) {
		return working, true, nil
	}

	list := libraries[preset].parseList(text)
	selected := only(e.ports, func(p *port) bool { return list.selects(p.device.Name, p.Number) })
	kept := usable(selected)
	if len(kept) == 0 {
		replaced := warningf("%s=%s selects no granted port that works, so exec replaces the list", variable, text)
		return working, true, []Finding{replaced}
	}
	notWorking := only(selected, func(p *port) bool { return !slices.Contains(kept, p) })
	leftOut := append(portNames(notWorking), e.notGrantedIn(list)...)
	if len(leftOut) > 0 {
		narrowed := warningf("%s=%s is narrowed, since this part of the list was not granted or does not work: %s",
			variable, text, someOf(leftOut))
		return kept, true, []Finding{narrowed}
	}
	return kept, false, nil
}

// isFromPool reports whether a library's list was set by a pool, and not by the job.
//
// A grant has a copy of each list that its pool has set. But kubelet's checkpoint can hold grants of
// the release f569ed7, which have no copy. So a list also counts if it is just what the preset would give.
func (e *examination) isFromPool(preset, text string) bool {
	meant := e.portsMeantFor(preset)
	for _, g := range e.grants {
		if g.Lists[preset] == text {
			return true
		}
		ports := e.portsOf(grants{g})
		hasMeantPort := slices.ContainsFunc(ports, func(p *port) bool { return slices.Contains(meant, p) })
		mayHaveSetList := hasMeantPort || len(e.Pools) > 0 // with --pool, the list of any other pool is replaced too
		if mayHaveSetList && isListOfPreset(preset, text, ports) {
			return true
		}
	}
	return false
}

// isListOfPreset reports whether text is the list that a preset gives for these ports, with or without UCX's "lo".
func isListOfPreset(preset, text string, ports []*port) bool {
	given := pool.Expand(config.Libraries[preset].Template, membersOf(ports))
	return strings.TrimSuffix(given, ",lo") == strings.TrimSuffix(text, ",lo")
}

// notGrantedIn returns the open devices of which a list selects a port that was not granted.
func (e *examination) notGrantedIn(list adapterList) []string {
	return deviceNames(only(e.open, func(d rdma.Device) bool {
		// The scan does not read a device that was not granted, so its ports are not known.
		if d.Unidentified && !list.negated && list.selects(d.Name, anyPort) {
			return true
		}
		return slices.ContainsFunc(d.Ports, func(p rdma.Port) bool {
			return list.selects(d.Name, p.Number) && !e.hasPort(d.Name, p.Number)
		})
	}))
}

func (e *examination) hasPort(device string, number int) bool {
	return slices.ContainsFunc(e.ports, func(p *port) bool { return p.device.Name == device && p.Number == number })
}

// checkListsWithoutPorts is for a pod in which devices open, but no granted port is among them, as after a rename.
// A privileged job may still work then, unless the list of its library selects none of those devices.
func (e *examination) checkListsWithoutPorts() []Finding {
	if len(e.ports) > 0 {
		return nil
	}
	var findings []Finding
	for _, preset := range e.Presets {
		variable := config.Libraries[preset].List
		text := e.settingsOf(preset)[variable]
		selected := e.notGrantedIn(libraries[preset].parseList(text))
		if text != "" && len(selected) == 0 {
			findings = append(findings,
				failuref("%s=%s selects no device that opens: recreate the pod", variable, text))
		}
	}
	return findings
}

// writeList returns the list that makes a library use these ports. It keeps the interfaces for TCP of the old list.
func (e *examination) writeList(preset, oldList string, ports []*port) (list string, findings []Finding) {
	library := config.Libraries[preset]
	members := membersOf(ports)
	template := library.Template
	isTooLongForNCCL := preset == "nccl" && len(ports) > config.NCCLEntries
	if isTooLongForNCCL && e.haveAllActivePorts(members) {
		template = "=" + config.DevicesPlaceholder // one entry for each device, and not for each port
	}
	for _, warning := range pool.ListWarnings(preset, template, members) {
		findings = append(findings, warningf("%s", warning))
	}
	entries := entriesOf(pool.Expand(template, members))
	netdevs := only(e.netdevsIn(preset, oldList), func(name string) bool { return !slices.Contains(entries, name) })
	return strings.Join(append(entries, netdevs...), ","), findings
}

// haveAllActivePorts reports whether each member has every ACTIVE port of its device.
// The name of the device is then enough, since NCCL skips the other ports by itself.
func (e *examination) haveAllActivePorts(members []pool.Member) bool {
	for _, m := range members {
		device, _ := e.openDevice(m.Device.Name)
		active := only(device.Ports, func(p rdma.Port) bool { return p.State == rdma.Active })
		if len(m.Ports) < len(active) {
			return false
		}
	}
	return true
}

// netdevsIn returns the interfaces for TCP that a library's list selects, such as lo.
func (e *examination) netdevsIn(preset, text string) []string {
	if !libraries[preset].takesNetdevs {
		return nil
	}
	list := libraries[preset].parseList(text)
	if list.negated {
		return only(slices.Sorted(maps.Keys(e.Interfaces)), func(name string) bool {
			hasAddress := slices.ContainsFunc(e.Interfaces[name].Addresses, netip.Addr.IsGlobalUnicast)
			return hasAddress && list.selects(name, anyPort)
		})
	}
	return only(list.entries, func(entry string) bool {
		_, isDevice := e.openDevice(entry)
		isPort := strings.Contains(entry, ":")
		return !isDevice && !isPort
	})
}

// openDevice returns the open device of that name, with all of its ports.
func (e *examination) openDevice(name string) (d rdma.Device, found bool) {
	for _, d := range e.open {
		if d.Name == name {
			return d, true
		}
	}
	return rdma.Device{}, false
}
