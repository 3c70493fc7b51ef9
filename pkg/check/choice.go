package check

import (
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// anyLibrary stands in for a preset if the job has named none.
const anyLibrary = ""

// A choice tells which adapters one library will use.
type choice struct {
	ports []*port
	// workingDevices counts the working devices that are meant for the library. The job's own list may select fewer.
	workingDevices int
	// variables are those to set, so that the library uses these ports.
	variables map[string]string
	findings  []Finding
}

// chooseAdapters returns a choice for each library, or no choice at all if the pod has no port.
func (e *examination) chooseAdapters() []choice {
	if len(e.ports) == 0 {
		return nil
	}
	presets := e.Presets
	if len(presets) == 0 {
		presets = []string{anyLibrary}
	}
	var choices []choice
	for _, preset := range presets {
		choices = append(choices, e.chooseFor(preset))
	}
	return choices
}

func (e *examination) chooseFor(preset string) choice {
	meant := e.portsMeantFor(preset)
	working := usable(meant)
	c := choice{ports: working}
	if preset != anyLibrary {
		c = e.chooseVariables(preset, working)
	}
	c.workingDevices = len(membersOf(working))
	if len(c.ports) == 0 {
		c.findings = append(c.findings, failuref("no port works: %s: see the warnings above", someOf(portNames(meant))))
	}
	return c
}

// chooseVariables chooses a library's list of adapters, and then the GIDs for those adapters.
func (e *examination) chooseVariables(preset string, working []*port) choice {
	library := config.Libraries[preset]
	settings := e.settingsOf(preset)
	variables := map[string]string{}

	ports, needsList, findings := e.choosePorts(preset, settings, working)
	if needsList && len(ports) > 0 {
		list, listFindings := e.writeList(preset, settings[library.List], ports)
		variables[library.List] = list
		findings = append(findings, listFindings...)
	}

	gidVariables, gidFindings := chooseGIDs(preset, settings, ports)
	maps.Copy(variables, gidVariables)
	return choice{ports: ports, variables: variables, findings: append(findings, gidFindings...)}
}

// portsMeantFor returns the ports that are meant for a library, whether they work or not.
func (e *examination) portsMeantFor(preset string) []*port {
	meant := only(e.grants, func(g poolGrant) bool { return e.isMeantFor(preset, g) })
	if len(meant) > 0 {
		return e.portsOf(meant)
	}
	// No library can mix InfiniBand with Ethernet, so InfiniBand wins if it works.
	infiniBand := only(e.ports, (*port).isInfiniBand)
	if len(usable(infiniBand)) > 0 {
		return infiniBand
	}
	return e.ports
}

// isMeantFor reports whether the job, with --pool, or else the pool itself says that a grant is for a library.
func (e *examination) isMeantFor(preset string, g poolGrant) bool {
	if len(e.Pools) > 0 {
		return slices.ContainsFunc(e.Pools, g.isOfPool)
	}
	if preset == anyLibrary {
		return len(g.Lists) > 0
	}
	return g.Lists[preset] != ""
}

// portsOf returns the ports that any of these grants has.
func (e *examination) portsOf(granted grants) []*port {
	return only(e.ports, func(p *port) bool { return granted.havePort(p.device.Name, p.Number) })
}
