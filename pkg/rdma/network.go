package rdma

import (
	"encoding/binary"
	"net/netip"
)

// A Network gives pods IPv4 addresses on one L2 network. Host is the subnet of the nodes' own
// interfaces, and Pod is the range for pods. Pod is cut into one block for each address of Host.
// The address of an adapter thus chooses the block for its pods, and no database is needed.
type Network struct{ Host, Pod netip.Prefix }

// BlockSize returns the number of addresses in a block. It is 0 if Pod is smaller than Host.
func (n Network) BlockSize() int {
	if n.blockBits() < 0 {
		return 0
	}
	return 1 << n.blockBits()
}

// blockBits returns how many bits of an address give its position in a block.
func (n Network) blockBits() int { return n.Host.Bits() - n.Pod.Bits() }

// Block returns the block of Pod that belongs to an address in Host.
func (n Network) Block(parent netip.Addr) netip.Prefix {
	blockNumber := addressToNumber(parent) - addressToNumber(n.Host.Addr())
	offset := blockNumber << n.blockBits()
	first := numberToAddress(addressToNumber(n.Pod.Addr()) + offset)
	return netip.PrefixFrom(first, first.BitLen()-n.blockBits())
}

func addressToNumber(address netip.Addr) uint32 { return binary.BigEndian.Uint32(address.AsSlice()) }

func numberToAddress(number uint32) netip.Addr {
	var address [4]byte
	binary.BigEndian.PutUint32(address[:], number)
	return netip.AddrFrom4(address)
}

// Clashes reports whether two networks could give out the same address, or could both apply
// to one parent. A network does not clash with itself, so several pools can name it.
func (n Network) Clashes(other Network) bool {
	if n == other {
		return false
	}
	return n.overlaps(other.Host) || n.overlaps(other.Pod)
}

func (n Network) overlaps(prefix netip.Prefix) bool {
	return n.Host.Overlaps(prefix) || n.Pod.Overlaps(prefix)
}

// A Parent is the netdev on which pods get their interfaces for one port.
type Parent struct {
	Network
	Port   int
	Netdev Netdev
	// Address is the netdev's own address. In a snapshot it is the subnet's first address,
	// since a snapshot stores only subnets.
	Address netip.Addr
}

// ParentOf returns the first netdev of a port whose subnet is the network's Host.
func (n Network) ParentOf(d Device, port int) (Parent, bool) {
	for _, netdev := range d.Netdevs {
		if !d.MayCarry(port, netdev) {
			continue
		}
		for _, address := range netdev.Addresses {
			if address.Masked() == n.Host {
				return Parent{Network: n, Port: port, Netdev: netdev, Address: address.Addr()}, true
			}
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
