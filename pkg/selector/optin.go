package selector

import (
	"fmt"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Some devices look like ordinary adapters, but are of no use to most pods. Broad selectors would
// match them by accident, so they join a pool only if the selectors opt in to them.

const bridgeReason = "it is an NVSwitch management bridge, " +
	"which joins a pool only through the kind management, or by its exact name or address"

// wantsBridge reports whether the selector opts in to a management bridge. A glob is not enough.
func (c compiled) wantsBridge(d rdma.Device) bool {
	for _, key := range []Key{Kinds, RDMADevices, IfNames, PCIAddresses} {
		if _, found := c[key].firstExact(key.Values(d)); found {
			return true
		}
	}
	return false
}

// missingOptIn is for a device that matches the selector. It returns the reason for
// which the device still stays out of the pool, or "".
func (c compiled) missingOptIn(d rdma.Device) string {
	if isRawEthernetOnly(d) && !c.hasAny(RDMADevices, IfNames, PCIAddresses) {
		return "it is raw Ethernet only, so RoCE cannot work on it, " +
			"and it joins a pool only through rdmaDevices, ifNames or pciAddresses"
	}
	if c.has(Kinds) {
		return "" // the device matches, so kinds names its kind
	}
	switch d.Kind {
	case rdma.SF, rdma.Software:
		if !c.hasAny(IfNames, RDMADevices) {
			return fmt.Sprintf("its kind is %s, which joins a pool only through kinds, ifNames or rdmaDevices", d.Kind)
		}
	case rdma.Accelerator:
		if !c.hasAny(Vendors, DeviceIDs, Drivers, RDMADevices, IfNames, PCIAddresses) {
			return "it is an accelerator, which joins a pool only through kinds, or by its IDs, driver, name or address"
		}
	case rdma.VF:
		if len(d.Netdevs) == 0 && c.has(LinkTypes) {
			return `it is a VF with no netdev on the host, so it probably belongs to a pod: to pool it, add "vf" to kinds`
		}
	}
	return ""
}

func isRawEthernetOnly(d rdma.Device) bool {
	for _, p := range d.Ports {
		if !p.RawEthernet {
			return false
		}
	}
	return len(d.Ports) > 0
}
