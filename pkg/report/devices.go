package report

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

func newDevice(d rdma.Device) Device {
	out := Device{
		Name:       wording.Valid(d.Name),
		Kind:       string(d.Kind),
		PCIAddress: d.PCI.Address,
		Vendor:     d.PCI.Vendor,
		DeviceID:   d.PCI.DeviceID,
		Driver:     d.PCI.Driver,
		NUMANode:   d.NUMANode,
		BoardID:    d.BoardID,
		Firmware:   d.Firmware,
		SubDevices: d.SubDevices,
		Ports:      []Port{},
		Netdevs:    []string{},
		Files:      []string{},
	}
	for _, link := range d.PCIe {
		out.PCIe = append(out.PCIe, PCIeLink{Speed: link.Speed, Width: link.Width, MaxSpeed: link.MaxSpeed, MaxWidth: link.MaxWidth})
	}
	for _, p := range d.Ports {
		out.Ports = append(out.Ports, newPort(d, p))
	}
	for _, n := range d.Netdevs {
		if n.Role != rdma.Representor {
			out.Netdevs = append(out.Netdevs, n.Name)
		}
	}
	for _, f := range d.Files {
		out.Files = append(out.Files, f.Path)
	}
	return out
}

func newPort(d rdma.Device, p rdma.Port) Port {
	netdevs := slices.DeleteFunc(slices.Clone(d.Netdevs), func(n rdma.Netdev) bool { return !d.MayCarry(p.Number, n) })
	out := Port{
		Number:     p.Number,
		LinkType:   string(p.LinkLayer),
		State:      string(p.State),
		RateGbps:   p.RateGbps,
		Netdev:     p.Netdev,
		MTU:        lowestMTU(netdevs),
		PKey:       string(p.PKey),
		Membership: membershipOf(p.PKey),
	}
	isPending := func(n rdma.Netdev) bool { return n.Pending }
	if !d.Unidentified && !slices.ContainsFunc(netdevs, isPending) {
		out.Subnets, out.Addresses = subnetsOf(netdevs)
	}
	return out
}

func membershipOf(key rdma.PKey) string {
	switch {
	case key == "":
		return ""
	case key.IsLimited():
		return "limited"
	}
	return "full"
}

func addressesOf(n rdma.Netdev) []netip.Prefix {
	return slices.Concat(n.Addresses, n.Leases, n.IPoIBAddresses)
}

// lowestMTU returns 0 if no MTU is known. An upper netdev without an address carries no RDMA, so it does not count.
func lowestMTU(netdevs []rdma.Netdev) int {
	var mtus []int
	for _, n := range netdevs {
		carriesRDMA := n.Role == rdma.Own || len(addressesOf(n)) > 0
		if carriesRDMA && n.MTU > 0 {
			mtus = append(mtus, n.MTU)
		}
	}
	if len(mtus) == 0 {
		return 0
	}
	return slices.Min(mtus)
}

// subnetsOf returns the subnets of the netdevs, in a list that is not nil, and the addresses that no snapshot has hidden.
func subnetsOf(netdevs []rdma.Netdev) (subnets []netip.Prefix, addresses []netip.Addr) {
	subnets = []netip.Prefix{}
	for _, n := range netdevs {
		for _, address := range addressesOf(n) {
			subnet := address.Masked()
			if !n.Hides(address) {
				addresses = append(addresses, address.Addr())
			} else if around := rdma.Blur(address); around.Bits() < subnet.Bits() {
				subnet = around
			}
			if !slices.Contains(subnets, subnet) {
				subnets = append(subnets, subnet)
			}
		}
	}
	return subnets, addresses
}
