package pool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

func (p *Pool) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(p.Warnings, warning) {
			p.Warnings = append(p.Warnings, warning)
		}
	}
}

// findWarnings looks for what changes no slot, and can still spoil a job.
func (p *Pool) findWarnings(matcher selector.Matcher, host rdma.Host) {
	for _, message := range matcher.Undriven(host.PlainNICs, len(p.Members) == 0) {
		p.notice(NoDriver, message, message)
	}
	var devices []rdma.Device
	for _, m := range p.Members {
		if m.Device.VPDUnread {
			p.warn("cannot read the vpd file of every adapter, so an NVSwitch management bridge could be in the pool: run as root")
		}
		if m.Device.PhysicalPortsUnknown {
			p.warn("the kernel does not tell which ports of " + m.Device.Name + " are physical ones, so every port counts")
		}
		for _, port := range m.Ports {
			if port.RawEthernet {
				p.warn(fmt.Sprintf("%s port %d is raw Ethernet only, so RoCE cannot work on it: "+
					"enable RoCE on the function, or in switchdev mode select a VF or an SF", m.Device.Name, port.Number))
			}
		}
		if m.Problem.Cause != Slow { // that has a message of its own
			d := m.Device
			d.Ports = m.Ports
			devices = append(devices, d)
		}
	}
	p.warn(rdma.SlowerPorts(devices)...)
}

// Warnings describes the ways in which the variables would break a job.
func (g Grant) Warnings() []string {
	var warnings []string
	list := config.Libraries["nccl"].List
	if n := strings.Count(g.Env[list], ",") + 1; n > config.NCCLEntries {
		warnings = append(warnings, fmt.Sprintf("%s has %d entries, and NCCL ignores all after the first %d: "+
			"select fewer devices or ports, or set it to =%s with env", list, n, config.NCCLEntries, config.DevicesPlaceholder))
	}
	for _, preset := range config.Presets() {
		name := config.Libraries[preset].List
		if layers := linkLayers(g.variables[name].members); layers[rdma.InfiniBand] && layers[rdma.Ethernet] {
			warnings = append(warnings, name+" mixes InfiniBand and Ethernet ports, which breaks a job: add linkTypes to the pool's selectors")
		}
	}
	return warnings
}

func linkLayers(members []Member) map[rdma.LinkLayer]bool {
	layers := map[rdma.LinkLayer]bool{}
	for _, m := range members {
		for _, port := range m.Ports {
			layers[port.LinkLayer] = true
		}
	}
	return layers
}
