package pool

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func isEthernet(port rdma.Port) bool { return port.LinkLayer == rdma.Ethernet }

// parentsOf returns the parent link of each RoCE port that has an address in one of the pool's networks.
func (b builder) parentsOf(d rdma.Device, ports []rdma.Port) []rdma.Parent {
	var parents []rdma.Parent
	for _, port := range ports {
		if !isEthernet(port) {
			continue
		}
		for _, network := range b.entry.Networks {
			if parent, ok := network.ParentOf(d, port.Number); ok {
				parents = append(parents, parent)
				break
			}
		}
	}
	return parents
}

// checkParents withholds a RoCE adapter on which the hook could not give a pod an interface.
func (b builder) checkParents(m Member, parents []rdma.Parent) (verdict Verdict, isWithheld bool) {
	needsParent := len(b.entry.Networks) > 0 && slices.ContainsFunc(m.Ports, isEthernet)
	if needsParent && len(parents) == 0 {
		const state = "withheld, since none of its interfaces has a permanent primary address " +
			"in a hostSubnet of networks, with the same prefix length"
		return withheldVerdict(m.Device, Withheld, state, "give it one, or add its subnet"), true
	}
	for _, parent := range parents {
		if parent.Netdev.HasMacvlans {
			state := "withheld, since " + parent.Netdev.Name + " has macvlan children, and so cannot have the ipvlans of networks"
			return withheldVerdict(m.Device, Withheld, state, "end the pods that have them, or make their network an ipvlan"), true
		}
	}
	return Verdict{}, false
}

func parentKey(m Member, parent rdma.Parent) string {
	return portKey(m.Device, parent.Port) + " " + parent.Host.String()
}

// firstAddresses returns the first address that each parent link has had, by [parentKey].
func (b builder) firstAddresses(members []Member) map[string]netip.Addr {
	first := map[string]netip.Addr{}
	for _, m := range members {
		for _, parent := range m.Parents {
			first[parentKey(m, parent)] = parent.Address
		}
	}
	maps.Copy(first, b.before.Parents)
	return first
}

// renumberedParents returns a problem for each parent link whose address has changed.
// Older pods keep addresses from the block of the first address, and another node may own that block now.
func renumberedParents(m Member, firstAddresses map[string]netip.Addr) []Problem {
	var problems []Problem
	for _, parent := range m.Parents {
		first := firstAddresses[parentKey(m, parent)]
		if first == parent.Address {
			continue
		}
		problems = append(problems, Problem{
			Cause: Renumbered, Subject: m.Device.Key,
			Fact: fmt.Sprintf("%s has the address %s, and older pods have addresses from the block of %s",
				parent.Netdev.Name, parent.Address, first),
			Fix: "restart those pods, and send the plugin SIGHUP",
		})
	}
	return problems
}
