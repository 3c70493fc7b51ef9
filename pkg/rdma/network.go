package rdma

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
)

// A Network is an entry of a pool's networks. It tells which addresses pods get on the links that have an address in Host.
type Network struct {
	// Pod is zero unless the network has blocks. It is cut into one block for each address of Host.
	// The address of an adapter thus chooses the block for its pods, and no database is needed.
	Host, Pod netip.Prefix
	// Routed tells that the fabric routes each block to its host.
	Routed bool `json:",omitzero"`
	// Range has the last bits of the addresses that pods get in the adapter's own subnet. Its first bits are zero.
	Range netip.Prefix `json:",omitzero"`
}

// A Shape tells how a network finds addresses for pods. The values appear in JSON.
type Shape string

// The shapes. The first two have blocks, and are only for IPv4. In the other two, pods are in their adapter's own subnet.
const (
	ShapeL2     Shape = "l2"
	ShapeRouted Shape = "routed"
	ShapeRange  Shape = "podRange"
	ShapeIPv6   Shape = "ipv6"
)

// Shape follows from the fields that are set.
func (n Network) Shape() Shape {
	switch {
	case n.Routed:
		return ShapeRouted
	case n.HasBlocks():
		return ShapeL2
	case n.Range.IsValid():
		return ShapeRange
	}
	return ShapeIPv6
}

// HasBlocks reports whether pods have a subnet of their own, in which each adapter has a block.
func (n Network) HasBlocks() bool { return n.Pod.IsValid() }

// IsIPv6 tells the family of all its addresses.
func (n Network) IsIPv6() bool { return n.Host.Addr().Is6() }

// Pods returns the subnet that holds the addresses of the pods of all nodes.
func (n Network) Pods() netip.Prefix {
	if n.HasBlocks() {
		return n.Pod
	}
	return n.Host
}

// Subnets returns Host, and Pod if the network has one.
func (n Network) Subnets() []netip.Prefix {
	if n.HasBlocks() {
		return []netip.Prefix{n.Host, n.Pod}
	}
	return []netip.Prefix{n.Host}
}

// String names the network in the words of the config.
func (n Network) String() string { return n.Host.String() + " with " + n.DescribePods() }

// DescribePods tells which addresses pods get, in the words of the config.
func (n Network) DescribePods() string {
	switch n.Shape() {
	case ShapeL2:
		return fmt.Sprint("the podSubnet ", n.Pod)
	case ShapeRouted:
		return fmt.Sprint("the routed podSubnet ", n.Pod)
	case ShapeRange:
		return fmt.Sprint("the podRange ", n.Range)
	}
	return "random addresses"
}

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
	return n.BlockAround(numberToAddress(addressToNumber(n.Pod.Addr()) + offset))
}

// BlockAround returns the block that holds an address of Pod.
func (n Network) BlockAround(pod netip.Addr) netip.Prefix {
	return netip.PrefixFrom(pod, pod.BitLen()-n.blockBits()).Masked()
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

// ManyAddresses stands for the size of each subnet that has at least so many.
const ManyAddresses = math.MaxInt32

// SizeOf returns the number of addresses in a subnet, up to [ManyAddresses].
func SizeOf(subnet netip.Prefix) int {
	lastBits := subnet.Addr().BitLen() - subnet.Bits()
	if lastBits >= 31 {
		return ManyAddresses
	}
	return 1 << lastBits
}

// WithLastBits returns the address that has the first bits of a subnet, and the other bits of last.
func WithLastBits(subnet netip.Prefix, last netip.Addr) netip.Addr {
	result := last.AsSlice()
	for i, first := range subnet.Masked().Addr().AsSlice() {
		bitsOfSubnet := min(max(subnet.Bits()-8*i, 0), 8)
		result[i] = first | result[i]&(0xff>>bitsOfSubnet)
	}
	address, _ := netip.AddrFromSlice(result)
	return address
}
