package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/jobenv"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/linkrate"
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
	p.Undriven = matcher.Undriven(host.PlainNICs, len(p.Members) == 0)
	p.warn(p.Undriven...)
	var devices []rdma.Device
	for _, m := range p.Members {
		if m.Device.VPDUnread {
			p.warn("cannot read the vpd file of every adapter, so an NVSwitch management bridge could be in the pool: run as root")
		}
		if m.Device.UplinksUnknown {
			p.warn("the kernel does not tell which ports of " + m.Device.Name + " are its uplinks, so every port counts")
		}
		for _, port := range m.Ports {
			if port.RawEthernet {
				p.warn(fmt.Sprintf("%s port %d is raw Ethernet only, so RoCE cannot work on it: "+
					"enable RoCE on the function, or in switchdev mode select a VF or an SF", m.Device.Name, port.Number))
			}
		}
		if m.Cause != Slow { // that has a message of its own
			d := m.Device
			d.Ports = m.Ports
			devices = append(devices, d)
		}
	}
	p.warn(linkrate.Slower(devices)...)
	p.warn(jobenv.Warnings(p.variables, adapters(p.Members))...)
}
