package rdma

import "slices"

// A DefaultRoute is one next hop of a default route in the host's main table. It has no IP address.
type DefaultRoute struct {
	// Netdev is the interface that it leaves by, and HardwareAddress that interface's.
	Netdev          string `json:"netdev"`
	HardwareAddress string `json:"hardwareAddress,omitempty"`
	Metric          int    `json:"metric,omitempty"`
	IPv6            bool   `json:"ipv6,omitempty"`
}

// IsBelow reports whether the route leaves through one of the device's Ethernet links, perhaps by a bond, a VLAN or a bridge.
func (d Device) IsBelow(route DefaultRoute) bool {
	return slices.ContainsFunc(d.Netdevs, func(n Netdev) bool {
		// Outside the host's network, the same name is another interface.
		isSame := n.Name == route.Netdev && (n.Address == route.HardwareAddress || route.HardwareAddress == "")
		return isSame && n.LinkLayer == Ethernet
	})
}
