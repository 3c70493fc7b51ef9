package rdma

import "slices"

// A DefaultRoute is one next hop of a default route in the host's main table.
// It holds no IP address, since snapshots store it.
type DefaultRoute struct {
	// Netdev is the name of the interface that the route leaves by.
	Netdev string `json:"netdev"`
	// HardwareAddress is the address of that interface, if it is known.
	HardwareAddress string `json:"hardwareAddress,omitempty"`
	Metric          int    `json:"metric,omitempty"`
	IPv6            bool   `json:"ipv6,omitempty"`
}

// IsBelow reports whether the route leaves through one of the device's Ethernet netdevs,
// directly or by a bond, a VLAN or a bridge.
func (d Device) IsBelow(route DefaultRoute) bool {
	return slices.ContainsFunc(d.Netdevs, func(n Netdev) bool {
		return n.LinkLayer == Ethernet && route.leavesBy(n)
	})
}

// leavesBy reports whether n is the route's interface. The name alone is not enough: if the
// plugin runs outside the host's network namespace, the same name belongs to another interface.
func (r DefaultRoute) leavesBy(n Netdev) bool {
	addressFits := r.HardwareAddress == "" || r.HardwareAddress == n.Address
	return r.Netdev == n.Name && addressFits
}
