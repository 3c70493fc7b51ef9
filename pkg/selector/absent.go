package selector

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// mellanox makes no adapter without RDMA.
const mellanox = "15b3"

// Expects reports whether a card without an RDMA device should be in the pool, as far as that can be told. alike
// tells that a member has its IDs. surely tells that nothing which is unknown about it could keep it out.
func (m Matcher) Expects(card rdma.Card, alike bool) (expected, surely bool) {
	d := rdma.Device{Kind: rdma.PF, PCI: card.PCI, NUMANode: card.NUMANode, Ports: []rdma.Port{{LinkLayer: card.LinkLayer}}, Unidentified: true}
	// Another vendor's card with a netdev is most likely a plain NIC.
	named := m.include.has(DeviceIDs) || m.include.has(Vendors) && (!card.HasNetdev || card.PCI.Vendor == mellanox)
	unknown := func(key Key) bool {
		return (m.include.has(key) || m.exclude.has(key)) && key != PFNames && len(key.Values(d)) == 0
	}
	expected = (alike || named) && m.Match(d).In
	return expected, expected && !slices.ContainsFunc(Keys(), unknown)
}

// UnusedAddresses returns the exact pciAddresses that none of the devices has.
func (m Matcher) UnusedAddresses(devices []rdma.Device) []string {
	return slices.DeleteFunc(slices.Clone(m.include[PCIAddresses].all), func(address string) bool {
		return !pciAddress.MatchString(address) || m.exclude[PCIAddresses].match(address) ||
			slices.ContainsFunc(devices, func(d rdma.Device) bool { return d.PCI.Address == address })
	})
}
