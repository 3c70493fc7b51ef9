package selector

import (
	"slices"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Key names one selector in a config.
type Key string

// The selectors.
const (
	Vendors      Key = "vendors"
	DeviceIDs    Key = "deviceIDs"
	Drivers      Key = "drivers"
	IfNames      Key = "ifNames"
	LinkTypes    Key = "linkTypes"
	RDMADevices  Key = "rdmaDevices"
	PCIAddresses Key = "pciAddresses"
	PFNames      Key = "pfNames"
	NUMANodes    Key = "numaNodes"
	Kinds        Key = "kinds"
	BoardIDs     Key = "boardIDs"
)

// Keys returns every selector, in the order in which reasons name them.
func Keys() []Key {
	return []Key{
		Vendors, DeviceIDs, Drivers, IfNames, LinkTypes, RDMADevices, PCIAddresses, PFNames, NUMANodes, Kinds, BoardIDs,
	}
}

// isName reports whether the key's values are names. A device can lose a name and still stay on the host.
func (k Key) isName() bool { return k == IfNames || k == PFNames || k == RDMADevices }

// takesGlobs reports whether a value of the key can be a glob.
func (k Key) takesGlobs() bool { return k != Vendors && k != DeviceIDs && k != LinkTypes }

// Values returns what the device has under this key, without empty or repeated values.
func (k Key) Values(d rdma.Device) []string {
	var values []string
	add := func(more ...string) {
		for _, v := range more {
			if v != "" && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
	}
	switch k {
	case Vendors:
		add(d.PCI.Vendor)
	case DeviceIDs:
		add(d.PCI.DeviceID)
	case Drivers:
		add(d.PCI.Driver)
	case IfNames:
		for _, n := range d.Netdevs {
			if n.Role != rdma.Representor {
				add(n.Name)
				add(n.AltNames...)
			}
		}
	case LinkTypes:
		for _, p := range d.Ports {
			add(string(p.LinkLayer))
		}
	case RDMADevices:
		add(d.Name)
	case PCIAddresses:
		add(d.PCI.Address)
	case PFNames:
		add(d.PFNames...)
	case NUMANodes:
		if d.NUMANode >= 0 {
			add(strconv.Itoa(d.NUMANode))
		}
	case Kinds:
		add(string(d.Kind))
	case BoardIDs:
		add(d.BoardID)
	}
	return values
}
