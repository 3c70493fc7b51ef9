package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// memberWarnings looks for what changes no slot, and can still spoil a job.
func memberWarnings(members []Member) []string {
	var warnings []string
	var compared []rdma.Device
	for _, m := range members {
		d := m.Device
		if d.VPDUnread {
			warnings = append(warnings,
				"cannot read the vpd file of every adapter, so an NVSwitch management bridge could be in the pool: run as root")
		}
		if d.PhysicalPortsUnknown {
			warnings = append(warnings, "the kernel does not tell which ports of "+d.Name+" are physical ones, so every port counts")
		}
		for _, port := range m.Ports {
			if port.RawEthernet {
				warnings = append(warnings, fmt.Sprintf("%s port %d is raw Ethernet only, so RoCE cannot work on it: "+
					"enable RoCE on the function, or in switchdev mode select a VF or an SF", d.Name, port.Number))
			}
		}
		if m.Problem.Cause != Slow { // that problem has a message of its own
			d.Ports = m.Ports
			compared = append(compared, d)
		}
	}
	return append(warnings, rdma.SlowerPorts(compared)...)
}

// unique returns the texts in the same order, each only once.
func unique(texts []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
		isRepeat := seen[text]
		seen[text] = true
		return isRepeat
	})
}
