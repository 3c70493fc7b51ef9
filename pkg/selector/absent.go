package selector

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// mellanox is the PCI vendor ID of Mellanox, which makes no adapter without RDMA.
const mellanox = "15b3"

// Expects reports whether the pool would take a card that has no RDMA device, if the card had one.
// Pass alike as true if a member of the pool has the same PCI IDs as the card.
//
// Some facts, such as the device's name, are unknown while the card has no RDMA device.
// surely is true if the card is expected, and the selectors use none of those facts.
func (m Matcher) Expects(card rdma.Card, alike bool) (expected, surely bool) {
	if !alike && !m.asksForModelOf(card) {
		return false, false
	}
	d := rdma.Device{
		Kind:         rdma.PF,
		PCI:          card.PCI,
		NUMANode:     card.NUMANode,
		Ports:        []rdma.Port{{LinkLayer: card.LinkLayer}},
		Unidentified: true,
	}
	surely = !m.usesUnknownFact(d) // a card's netdevs do not count here, since their alternative names are not read
	for _, name := range card.Names {
		d.Netdevs = append(d.Netdevs, rdma.Netdev{Name: name})
	}
	if !m.Match(d).In {
		return false, false
	}
	return true, surely
}

// asksForModelOf reports whether the selectors go by PCI IDs that suggest that the card has RDMA.
func (m Matcher) asksForModelOf(card rdma.Card) bool {
	if m.include.has(DeviceIDs) {
		return true
	}
	// The vendor alone says less. Another vendor's card with a netdev is most likely a plain NIC.
	isPlainNIC := len(card.Names) > 0 && card.PCI.Vendor != mellanox
	return m.include.has(Vendors) && !isPlainNIC
}

// usesUnknownFact reports whether the selectors have a key under which a PF has no value.
func (m Matcher) usesUnknownFact(pf rdma.Device) bool {
	for _, key := range Keys() {
		if key == PFNames {
			continue // a PF never has a value here, so nothing is unknown
		}
		isUsed := m.include.has(key) || m.exclude.has(key)
		if isUsed && len(key.Values(pf)) == 0 {
			return true
		}
	}
	return false
}

// UnusedAddresses returns the values of pciAddresses that none of the devices has.
// It leaves out globs, and addresses that are excluded.
func (m Matcher) UnusedAddresses(devices []rdma.Device) []string {
	var unused []string
	for _, address := range m.include[PCIAddresses].all {
		if !pciAddress.MatchString(address) || m.exclude[PCIAddresses].match(address) {
			continue
		}
		isUsed := slices.ContainsFunc(devices, func(d rdma.Device) bool {
			return d.PCI.Address == address || slices.Contains(d.Partners, address)
		})
		if !isUsed {
			unused = append(unused, address)
		}
	}
	return unused
}

// An UndrivenNIC is an interface that ifNames asks for, and that has no RDMA device.
type UndrivenNIC struct {
	Name string
	// Fix says how the NIC can get an RDMA device.
	Fix string
}

// Undriven returns each of the NICs that ifNames asks for.
// A glob may match other NICs by accident, so it counts only if globs is true.
func (m Matcher) Undriven(nics []rdma.NIC, globs bool) []UndrivenNIC {
	wanted := m.include[IfNames]
	isWanted := wanted.matchExactly
	if globs {
		isWanted = wanted.match
	}
	var undriven []UndrivenNIC
	for _, nic := range nics {
		i := slices.IndexFunc(nic.Names, isWanted)
		if i < 0 || slices.ContainsFunc(nic.Names, m.exclude[IfNames].match) {
			continue
		}
		found := UndrivenNIC{Name: nic.Names[i], Fix: rdmaDriverAdvice(nic.Driver)}
		if !slices.Contains(undriven, found) { // the NICs of a bond share its name
			undriven = append(undriven, found)
		}
	}
	return undriven
}

// rdmaDriverAdvice says how a NIC with this PCI driver can get an RDMA device.
func rdmaDriverAdvice(driver string) string {
	modules := rdmaModules[driver]
	if len(modules) == 0 {
		return fmt.Sprintf("check that its driver, %s, has an RDMA driver, and that this is loaded", cmp.Or(driver, "unknown"))
	}
	const advice = `load its RDMA driver with "modprobe %s", and check that RDMA is enabled in its firmware`
	return fmt.Sprintf(advice, modules[0])
}
