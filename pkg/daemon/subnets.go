package daemon

import (
	"fmt"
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
		if addresses.HasAnyOn(old) {
			inUse = append(inUse, old)
		}
	}

	const fix = "drain the node, or undo the edit"
	for _, network := range added {
		// Pods in their adapter's own subnet reach each other from any podRange.
		separatesPods := func(old rdma.Network) bool { return network.Clashes(old) && (network.HasBlocks() || old.HasBlocks()) }
		if i := slices.IndexFunc(inUse, separatesPods); i >= 0 {
			where := "it"
			if inUse[i].HasBlocks() {
				where = "its podSubnet " + inUse[i].Pod.String()
			}
			return fmt.Sprintf("the edit changes the network %s, and pods still have addresses in %s: %s", inUse[i].Host, where, fix)
		}
		for _, address := range addresses {
			if isOnRail(address, network) && !network.Pods().Contains(address.Addr) {
				return fmt.Sprintf("the edit gives the network %s %s, and pods on %s still have addresses outside it: %s",
					network.Host, network.DescribePods(), address.Parent.Name, fix)
			}
		}
	}
	return ""
}

// addedNetworks returns each network that after has, and before does not.
func addedNetworks(before, after *config.Config) []rdma.Network {
	isKnown := map[rdma.Network]bool{}
	for _, network := range before.Networks() {
		isKnown[network] = true
	}
	return slices.DeleteFunc(after.Networks(), func(network rdma.Network) bool { return isKnown[network] })
}

// isOnRail reports whether the hook has given a pod this address in the network's family, on a link to which the network applies.
func isOnRail(address holders.Address, network rdma.Network) bool {
	isOfFamily := address.IsGlobalUnicast() && address.Is6() == network.IsIPv6()
	return isOfFamily && len(network.PlacementsOn(address.Parent)) > 0
}
