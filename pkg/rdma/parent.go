package rdma

import (
	"fmt"
	"net/netip"
	"slices"
)

// A Parent is the netdev on which pods get their interfaces for one port.
type Parent struct {
	Placement
	Port   int
	Netdev Netdev
	Way    Way
}

// ParentOf returns the first netdev of a port to which the network applies. fabric has all networks of the config.
func (n Network) ParentOf(d Device, port int, fabric []Network) (Parent, bool) {
	for _, netdev := range d.Netdevs {
		if !d.MayCarry(port, netdev) {
			continue
		}
		if placements := n.PlacementsOn(netdev); len(placements) > 0 {
			best := placements[0]
			return Parent{Placement: best, Port: port, Netdev: netdev, Way: best.wayTo(fabric, netdev.Routes[best.Address])}, true
		}
	}
	return Parent{}, false
}

// MayCarry reports whether the traffic of a netdev may go through a port of the device.
func (d Device) MayCarry(port int, netdev Netdev) bool {
	if netdev.Role == Representor {
		return false
	}
	portIsUnknown := netdev.Port == 0
	return netdev.Port == port || portIsUnknown || len(d.Ports) == 1
}

// A Placement is a network together with one address of a link. It tells which addresses the pods on that link can get.
type Placement struct {
	Network
	// Address is the link's own, with its prefix length.
	Address netip.Prefix
}

// PlacementsOn returns one for each address of a link to which the network applies. Those with room for a pod come first.
func (n Network) PlacementsOn(link Netdev) []Placement {
	addresses := link.Addresses
	if !n.HasBlocks() { // a block would move whenever a lease changes
		addresses = slices.Concat(addresses, link.Leases)
	}
	var withRoom, withoutRoom []Placement
	for _, address := range addresses {
		p := Placement{Network: n, Address: address}
		coversHost := address.Bits() <= n.Host.Bits()
		switch {
		case !n.MayHold(link, address) || n.Shape() == ShapeL2 && !coversHost:
		case p.Room() > 0:
			withRoom = append(withRoom, p)
		default:
			withoutRoom = append(withoutRoom, p)
		}
	}
	return append(withRoom, withoutRoom...)
}

// MayHold reports whether an address of a link is in Host, as far as that is known.
func (n Network) MayHold(link Netdev, address netip.Prefix) bool {
	if link.Hides(address) {
		return n.Host.Overlaps(Blur(address))
	}
	return n.Host.Contains(address.Addr())
}

// Hides reports whether a snapshot has dropped the last bits of one of the netdev's addresses: see [Blur].
// The gateways of that address are then made-up addresses.
func (n Netdev) Hides(address netip.Prefix) bool {
	return n.IsRecorded && address.Addr() == Blur(address).Addr()
}

// Describe gives one of the netdev's addresses, or what a snapshot has kept of it.
func (n Netdev) Describe(address netip.Prefix) string {
	if n.Hides(address) && address.Bits() > Blur(address).Bits() {
		return fmt.Sprintf("a /%d in %s", address.Bits(), Blur(address))
	}
	return address.String()
}

// Blur returns a subnet around an address that is large enough to hide that address, and small enough to tell its network.
func Blur(address netip.Prefix) netip.Prefix {
	if address.Addr().Is6() {
		return netip.PrefixFrom(address.Addr(), 56).Masked() // with the /64, the hardware address would tell a SLAAC address
	}
	return netip.PrefixFrom(address.Addr(), min(max(address.Bits(), 24), 28)).Masked()
}

// Subnet returns the one that the address of a pod is in.
func (p Placement) Subnet() netip.Prefix {
	if p.HasBlocks() {
		return p.Pod
	}
	return p.Address.Masked()
}

// Addresses returns the range from which pods get theirs. It is zero if the network's Range does not fit into the link's subnet.
func (p Placement) Addresses() netip.Prefix {
	if p.HasBlocks() {
		return p.Block(p.Address.Addr())
	}
	// Pods stay inside hostSubnet, also if the link's own prefix is wider.
	own := netip.PrefixFrom(p.Address.Addr(), max(p.Address.Bits(), p.Host.Bits())).Masked()
	if !p.Range.IsValid() {
		return own
	}
	if !FitsInto(p.Range, own.Bits()) {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(WithLastBits(own, p.Range.Addr()), p.Range.Bits())
}

// FitsInto reports whether a range of last bits lies inside a subnet with this prefix length.
func FitsInto(lastBits netip.Prefix, length int) bool {
	firstBits := netip.PrefixFrom(lastBits.Addr(), length).Masked()
	return lastBits.Bits() >= length && firstBits.Addr().IsUnspecified()
}

// Reserved returns the addresses that no pod may get: the link's own, these gateways, and those of the subnet itself.
func (p Placement) Reserved(gateways ...netip.Addr) []netip.Addr {
	subnet := p.Subnet()
	reserved := append([]netip.Addr{p.Address.Addr(), subnet.Addr()}, gateways...)
	if !p.IsIPv6() {
		broadcast := WithLastBits(subnet, netip.AddrFrom4([4]byte{255, 255, 255, 255}))
		reserved = append(reserved, broadcast)
	}
	slices.SortFunc(reserved, netip.Addr.Compare)
	return slices.Compact(reserved)
}

// Room returns how many addresses pods can get beside these gateways.
func (p Placement) Room(gateways ...netip.Addr) int {
	addresses := p.Addresses()
	isPointToPoint := !p.HasBlocks() && SizeOf(p.Address) <= 2 // the other address is the switch's, also if no route shows that
	if !addresses.IsValid() || isPointToPoint {
		return 0
	}
	room := SizeOf(addresses)
	for _, reserved := range p.Reserved(gateways...) {
		if addresses.Contains(reserved) {
			room--
		}
	}
	return room
}

// LeavesLink reports whether the network can have pods that are not on the link, and that only a gateway can reach.
func (p Placement) LeavesLink() bool {
	return p.Routed || !p.HasBlocks() && p.Address.Bits() > p.Host.Bits()
}
