package inventory

import (
	"path"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// lagPartners returns the netdevs of the card's other functions that are in a hardware LAG with own.
// In a hardware LAG, one RDMA device serves all members of the bond.
func (t tree) lagPartners(device, function string, own rdma.Netdev) []rdma.Netdev {
	bond := t.target(own.Dir + "/master")
	// The driver gives the device of a LAG a name such as mlx5_bond_0, even if there is no bond to be seen.
	if bond == "" && !strings.Contains(device, "_bond_") {
		return nil
	}
	var partners []rdma.Netdev
	for _, n := range t.spareNetdevs(function) {
		if t.target(n.Dir+"/master") == bond {
			n.Port = own.Port
			partners = append(partners, n)
		}
	}
	return partners
}

// partnersOf returns the addresses of the other PCI functions on which a device has netdevs of its own.
func partnersOf(d rdma.Device) []string {
	var addresses []string
	for _, n := range d.Netdevs {
		address := path.Base(functionOf(n.Dir))
		isPartner := n.Role == rdma.Own && pciAddress.MatchString(address) && address != d.PCI.Address
		if isPartner && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// withBonds returns a copy of the netdevs, in which each own Ethernet netdev tells its part in a bond.
func (t tree) withBonds(netdevs []rdma.Netdev) []rdma.Netdev {
	netdevs = slices.Clone(netdevs)
	for i, n := range netdevs {
		if n.Role == rdma.Own && n.LinkLayer == rdma.Ethernet {
			netdevs[i].Bond = t.membership(n)
		}
	}
	return netdevs
}

// membership returns a netdev's part in a bond, or zero if it is in none.
// The kernel answers these files without its network lock, and without asking the firmware.
func (t tree) membership(n rdma.Netdev) rdma.Membership {
	status := t.text(n.Dir + "/bonding_slave/mii_status")
	if status == "" {
		return rdma.Membership{}
	}
	bond := t.target(n.Dir + "/master")
	mode, _, _ := strings.Cut(t.text(bond+"/bonding/mode"), " ") // such as "active-backup 1"
	return rdma.Membership{
		Name:   path.Base(bond),
		Down:   status == "down",
		Shares: mode != "active-backup" && mode != "broadcast",
	}
}
