package pool

// This file follows the address of each parent link. That address chooses the block from
// which pods get theirs. If it changes, older pods keep addresses that another node may own now.

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// PodAddresses tell which addresses the running pods have on the host's adapters.
type PodAddresses struct {
	// Visible are those in the GID tables. MLNX_OFED and DOCA do not show them.
	Visible []netip.Addr
	// Networks are those on which running pods were given interfaces.
	Networks []rdma.Network
}

// mayUseBlock reports whether a pod may have an address in the block that belongs to a parent's address.
func (a *PodAddresses) mayUseBlock(network rdma.Network, parent netip.Addr) bool {
	if a == nil {
		return true
	}
	if slices.ContainsFunc(a.Visible, network.Pod.Contains) {
		return slices.ContainsFunc(a.Visible, network.Block(parent).Contains)
	}
	return slices.Contains(a.Networks, network)
}

func parentKey(m Member, parent rdma.Parent) string {
	return portKey(m.Device, parent.Port) + " " + parent.Host.String()
}

// firstAddresses returns, by [parentKey], the oldest address of each parent link from whose block pods may have addresses.
func (b builder) firstAddresses(members []Member) map[string]netip.Addr {
	first := map[string]netip.Addr{}
	maps.Copy(first, b.before.Parents)
	for _, m := range members {
		for _, parent := range m.Parents {
			earlier, isKnown := first[parentKey(m, parent)]
			if !isKnown || !b.in.PodAddresses.mayUseBlock(parent.Network, earlier) {
				first[parentKey(m, parent)] = parent.Address
			}
		}
	}
	return first
}

// NeedsPodAddresses reports whether a parent link has a new address, so that [Input.PodAddresses] must be read. s may be nil.
func (s *Snapshot) NeedsPodAddresses() bool {
	if s == nil {
		return false
	}
	for _, p := range s.Pools {
		for _, m := range p.Members {
			isRenumbered := func(parent rdma.Parent) bool { return p.memory.Parents[parentKey(m, parent)] != parent.Address }
			if slices.ContainsFunc(m.Parents, isRenumbered) {
				return true
			}
		}
	}
	return false
}

// renumberedParents returns a problem for each parent link whose address has changed, once it is known that older pods run.
func (b builder) renumberedParents(m Member, firstAddresses map[string]netip.Addr) []Problem {
	var problems []Problem
	for _, parent := range m.Parents {
		first := firstAddresses[parentKey(m, parent)]
		if first == parent.Address || b.in.PodAddresses == nil {
			continue
		}
		problems = append(problems, Problem{
			Cause: Renumbered, Subject: m.Device.Key,
			Fact: fmt.Sprintf("%s has the address %s, and older pods have addresses from the block of %s",
				parent.Netdev.Name, parent.Address, first),
			Fix: "drain the node",
		})
	}
	return problems
}
