package check

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func (pod Pod) port(d rdma.Device, port rdma.Port) (finding Finding, gidIndex int) {
	state := d.Name + " " + port.String()
	if port.State != rdma.Active {
		return Finding{Failure, state}, NoGID
	}
	if port.RateGbps > 0 {
		state += fmt.Sprintf(" at %g Gb/s", port.RateGbps)
	}
	if key, limited := inventory.LimitedPKey(d, pod.Root, port); limited {
		return Finding{Warning, state + ", but its first P_Key, " + key + ", has limited membership, so transfers between such ports fail: " +
			"choose a full P_Key, as with NCCL_IB_PKEY or UCX_IB_PKEY, or change the subnet manager's partitions"}, NoGID
	}
	if !inventory.NeedsGID(d, pod.Root, port) {
		return Finding{OK, state}, NoGID
	}
	// The table also lists the addresses of the host and of other pods.
	gids := slices.DeleteFunc(inventory.GIDs(d, pod.Root, port.Number), func(g inventory.GID) bool {
		return !slices.Contains(pod.Addresses[g.Netdev], g.Address)
	})
	if len(gids) == 0 {
		return Finding{Failure, state + ", but has no usable GID: RoCE needs an interface of that adapter, with an address, in this pod: " +
			"add a macvlan or ipvlan network on it, or use hostNetwork. If the pod has one, the port's GID table may be full"}, NoGID
	}
	best := slices.MaxFunc(gids, func(a, b inventory.GID) int { return rank(a) - rank(b) })
	text := fmt.Sprintf("%s, with GID index %d: %s on %s, %s", state, best.Index, best.Address, best.Netdev, best.Type)
	if isLinkLocal(best.Address) {
		return Finding{Warning, text + ": that is link-local, so give " + best.Netdev + " an IP address"}, best.Index
	}
	return Finding{OK, text}, best.Index
}

func isLinkLocal(address netip.Addr) bool { return address.Is6() && address.IsLinkLocalUnicast() }

// rank prefers a routable address, then RoCE v2.
func rank(g inventory.GID) int {
	score := 0
	if !isLinkLocal(g.Address) {
		score += 2
	}
	if g.Type == "RoCE v2" {
		score++
	}
	return score
}
