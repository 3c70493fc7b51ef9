package holders

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An Address is one that a pod has on an adapter. The adapter's GID table shows it, except with MLNX_OFED or DOCA.
type Address struct {
	netip.Addr
	// Parent is the host's link below the interface that has the address. It is zero unless the hook has made that interface.
	Parent rdma.Netdev
}

// Addresses are those of all pods on a host.
type Addresses []Address

// HasAnyOn reports whether a pod has an address from a network. Outside a podSubnet, only an interface of the hook counts.
func (all Addresses) HasAnyOn(network rdma.Network) bool {
	return slices.ContainsFunc(all, func(a Address) bool {
		return network.Pods().Contains(a.Addr) && (network.HasBlocks() || a.Parent.Name != "")
	})
}

// Addresses reads the GID tables of a host's adapters. The kernel answers from its own copy, so a stuck adapter does not block it.
func (f *Finder) Addresses(host rdma.Host) Addresses {
	var all Addresses
	for _, d := range host.Devices {
		parents := map[string]rdma.Netdev{}
		isOfHost := map[netip.Addr]bool{}
		for _, link := range d.Netdevs {
			parents[grant.InterfaceName(link.Index)] = link
			for _, own := range slices.Concat(link.Addresses, link.Leases) {
				isOfHost[own.Addr()] = true
			}
		}
		for _, port := range d.Ports {
			for _, gid := range inventory.GIDs(d, f.hostRoot, port.Number) {
				// A scan leaves out some IPv6 addresses of the host, such as those that are deprecated.
				isOnLinkOfHost := slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Name == gid.Netdev })
				isIPv6OfHost := gid.Address.Is6() && isOnLinkOfHost
				if !isOfHost[gid.Address] && !isIPv6OfHost {
					all = append(all, Address{Addr: gid.Address, Parent: parents[gid.Netdev]})
				}
			}
		}
	}
	return all
}

// NetworksInUse returns the networks on which running pods were given interfaces.
// A holder counts if the pod-resources API lists it, or if one of the addresses is from its network.
func (f *Finder) NetworksInUse(addresses Addresses) []rdma.Network {
	inUse := f.lastKnownRunning().networks()
	stored, _ := f.Stored() // what cannot be read shows no pod
	for _, network := range stored.networks() {
		if addresses.HasAnyOn(network) && !slices.Contains(inUse, network) {
			inUse = append(inUse, network)
		}
	}
	return inUse
}

// PodAddresses returns what the pools need to know about the addresses of the running pods.
func (f *Finder) PodAddresses(host rdma.Host) *pool.PodAddresses {
	addresses := f.Addresses(host)
	found := &pool.PodAddresses{Networks: f.NetworksInUse(addresses)}
	for _, a := range addresses {
		found.Visible = append(found.Visible, a.Addr)
		if a.Parent.Name == "" {
			found.Foreign = append(found.Foreign, a.Addr)
		}
	}
	return found
}

// networks returns each network on which a holder has an interface, once.
func (l List) networks() []rdma.Network {
	var networks []rdma.Network
	for _, h := range l.Holders {
		for _, hook := range h.Record.Hooks() {
			if hook.IsInterface() && !slices.Contains(networks, hook.Network) {
				networks = append(networks, hook.Network)
			}
		}
	}
	return networks
}
