package daemon

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// checkNetworks tells why an edit must wait for pods to end, or returns "".
//
// If a rail gets another podSubnet while pods have addresses in the first, old and new pods have no route to each
// other. The first network may have left the config in an earlier edit. So the new one is compared with what pods have.
func (j Judge) checkNetworks(before, after *config.Config) string {
	added := addedNetworks(before, after)
	if j.Holders == nil || len(added) == 0 {
		return ""
	}
	addresses := j.Holders.Addresses(j.Host())
	inUse := j.Holders.NetworksInUse(addresses)
	for _, old := range before.Renumbered(after) {
		if addresses.HasAnyIn(old.Pod) {
			inUse = append(inUse, old)
		}
	}

	const fix = "drain the node, or undo the edit"
	for _, network := range added {
		if i := slices.IndexFunc(inUse, network.Clashes); i >= 0 {
			return fmt.Sprintf("the edit changes the network %s, and pods still have addresses in its podSubnet %s: %s",
				inUse[i].Host, inUse[i].Pod, fix)
		}
		for _, address := range addresses {
			if isOnRail(address, network) && !network.Pod.Contains(address.Addr) {
				return fmt.Sprintf("the edit gives the network %s the podSubnet %s, and pods on %s still have addresses outside it: %s",
					network.Host, network.Pod, address.Parent.Name, fix)
			}
		}
	}
	return ""
}

// addedNetworks returns each network that after has, and before does not.
func addedNetworks(before, after *config.Config) []rdma.Network {
	isKnown := map[rdma.Network]bool{}
	for _, p := range before.Pools {
		for _, network := range p.Networks {
			isKnown[network] = true
		}
	}
	var added []rdma.Network
	for _, p := range after.Pools {
		for _, network := range p.Networks {
			if !isKnown[network] {
				isKnown[network] = true
				added = append(added, network)
			}
		}
	}
	return added
}

// isOnRail reports whether the hook has given a pod this IPv4 address on a link in the network's hostSubnet.
func isOnRail(address holders.Address, network rdma.Network) bool {
	isInHostSubnet := func(own netip.Prefix) bool { return own.Masked() == network.Host }
	return address.Is4() && slices.ContainsFunc(address.Parent.Addresses, isInHostSubnet)
}
