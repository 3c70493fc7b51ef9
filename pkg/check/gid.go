package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A gid is an entry of a RoCE port's GID table. An upstream kernel shows a pod the entries of the node and of all pods.
type gid struct {
	inventory.GID
	// own tells that its address is on an interface of this pod.
	own bool
	// onAdapter tells that it is on the adapter's own netdev. Without hostNetwork it then belongs to the node.
	onAdapter bool
	// isOfOtherFamily tells that the pod prefers the other one of IPv4 and IPv6.
	isOfOtherFamily bool
}

// gidsOf returns a port's GID table, with the best entry for the pod first.
func (pod Pod) gidsOf(d rdma.Device, portNumber int) []gid {
	var gids []gid
	table := inventory.GIDs(d, pod.Root, portNumber)
	prefersIPv6 := pod.prefersIPv6()
	for _, entry := range table {
		gids = append(gids, gid{
			GID:             entry,
			own:             slices.Contains(pod.Interfaces[entry.Netdev].Addresses, entry.Address),
			onAdapter:       entry.Netdev == table[0].Netdev, // the table starts with the adapter's own netdev
			isOfOtherFamily: entry.Address.Is6() != prefersIPv6,
		})
	}
	slices.SortStableFunc(gids, func(a, b gid) int { return cmp.Compare(b.rank(), a.rank()) })
	return gids
}

// prefersIPv6 reports whether only IPv6 is on all rails that the hook has given the pod. An
// IPv6 GID cannot reach an IPv4 one, so all rails should take the same family. Libraries prefer IPv4.
func (pod Pod) prefersIPv6() bool {
	isGlobalIPv6 := func(address netip.Addr) bool { return address.Is6() && address.IsGlobalUnicast() }
	lacksIPv4, lacksIPv6 := false, false
	for name, i := range pod.Interfaces {
		if _, isFromHook := grant.ParseInterfaceName(name); isFromHook {
			lacksIPv4 = lacksIPv4 || !slices.ContainsFunc(i.Addresses, netip.Addr.Is4)
			lacksIPv6 = lacksIPv6 || !slices.ContainsFunc(i.Addresses, isGlobalIPv6)
		}
	}
	return lacksIPv4 && !lacksIPv6
}

// rank is higher for a better GID. Each merit is worth more than all those below it together.
func (g gid) rank() int {
	merits := []bool{
		g.own,
		!g.Address.IsLinkLocalUnicast(),
		!g.isOfOtherFamily,
		g.isV2(),
		g.onAdapter && !g.own, // the node's address is better than that of another pod
	}
	rank := 0
	for _, has := range merits {
		rank *= 2
		if has {
			rank++
		}
	}
	return rank
}

func (g gid) isV2() bool { return g.Type == "RoCE v2" }

func (g gid) String() string {
	return fmt.Sprintf("GID index %d: %s on %s, %s", g.Index, g.Address, g.Netdev, g.Type)
}

// describeRoCE returns the finding about an ACTIVE RoCE port. Its text starts with state.
func (p *port) describeRoCE(state string, hasHook bool) Finding {
	addInterface := `give the pool "networks", or use Multus or hostNetwork`
	if hasHook {
		addInterface = "if the pool has networks, the pod has lost its interface, so restart the container. If the pool has no networks, " + addInterface
	}
	if !p.hasGID() {
		return warningf("%s, but has no usable GID: %s. "+
			"If the pod already has an interface on this port, check that the interface has an address, and that the port's GID table is not full",
			state, addInterface)
	}
	best := p.bestGID()
	switch {
	case p.borrowsGID():
		return warningf("%s, but has no GID of this pod. "+
			"Libraries can take the node's %s, but rdma_cm will not work: %s", state, best, addInterface)
	case best.Address.IsLinkLocalUnicast():
		return warningf("%s, with %s: that is link-local, so give %s an IP address", state, best, best.Netdev)
	}
	return okf("%s, with %s", state, best)
}
