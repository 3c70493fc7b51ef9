package rdma

import (
	"encoding/binary"
	"net/netip"
)

// A Network gives pods IPv4 addresses on one L2 network. Pod is cut into one block for each
// address of Host, so that each adapter's own address picks its block, and no database is needed.
type Network struct{ Host, Pod netip.Prefix }

// BlockSize is the number of addresses in a block. It is 0 if Pod is smaller than Host.
func (n Network) BlockSize() int {
	if n.Pod.Bits() > n.Host.Bits() {
		return 0
	}
	return 1 << (n.Host.Bits() - n.Pod.Bits())
}

// Block returns the block of an address in Host.
func (n Network) Block(parent netip.Addr) netip.Prefix {
	number := func(a netip.Addr) uint32 { return binary.BigEndian.Uint32(a.AsSlice()) }
	bits := n.Host.Bits() - n.Pod.Bits()
	var first [4]byte
	binary.BigEndian.PutUint32(first[:], number(n.Pod.Addr())+(number(parent)-number(n.Host.Addr()))<<bits)
	return netip.PrefixFrom(netip.AddrFrom4(first), 32-bits)
}

// Clashes reports whether the two could give out the same address, or both apply to one parent.
func (n Network) Clashes(other Network) bool {
	return n != other && (n.Pod.Overlaps(other.Pod) || n.Host.Overlaps(other.Host) || n.Pod.Overlaps(other.Host) || n.Host.Overlaps(other.Pod))
}

// A Parent is the link on which pods get their interfaces for a port.
type Parent struct {
	Network
	Port   int
	Netdev Netdev
	// Address is the link's own. A snapshot has only its subnet.
	Address netip.Addr
}

// ParentOf returns the first link of a port that has its address in the network's Host.
func (n Network) ParentOf(d Device, port int) (Parent, bool) {
	for _, link := range d.Netdevs {
		for _, address := range link.Addresses {
			if address.Masked() == n.Host && link.Role != Representor && (link.Port == port || link.Port == 0 || len(d.Ports) == 1) {
				return Parent{n, port, link, address.Addr()}, true
			}
		}
	}
	return Parent{}, false
}
