package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func isEthernet(port rdma.Port) bool { return port.LinkLayer == rdma.Ethernet }

// parentsOf returns the parent links of a device's RoCE ports. Of each address family, a port takes the first network that applies to it.
func (b builder) parentsOf(d rdma.Device, ports []rdma.Port) []rdma.Parent {
	var parents []rdma.Parent
	for _, port := range ports {
		if !isEthernet(port) {
			continue
		}
		hasFamily := map[bool]bool{}
		for _, network := range b.entry.Networks {
			if hasFamily[network.IsIPv6()] {
				continue
			}
			parent, applies := network.ParentOf(d, port.Number, b.in.fabric)
			if !applies {
				continue
			}
			// A dead link can lose its routes. It then counts as one that has lost its address, and does not harm the other ports.
			if port.State != rdma.Active && b.obstacleOn(d, parent).Exists() {
				continue
			}
			parents = append(parents, parent)
			hasFamily[network.IsIPv6()] = true
		}
	}
	return parents
}

// checkParents withholds a RoCE adapter on which the hook could not give a pod an interface.
func (b builder) checkParents(m Member, parents []rdma.Parent) (verdict Verdict, isWithheld bool) {
	m.Ports = slices.DeleteFunc(slices.Clone(m.Ports), func(port rdma.Port) bool { return !isEthernet(port) })
	needsParent := len(b.entry.Networks) > 0 && len(m.Ports) > 0
	if needsParent && len(parents) == 0 {
		return b.explainNoParent(m), true
	}
	for _, parent := range parents {
		if obstacle := b.obstacleOn(m.Device, parent); obstacle.Exists() {
			return withheldVerdict(m.Device, Withheld, "withheld, since "+obstacle.Fact, obstacle.Fix).withHistory(obstacle.History), true
		}
		if b.hasMacvlans(m.Device, parent) {
			state := "withheld, since " + parent.Netdev.Name + " has macvlan children, and so cannot have the ipvlans of networks"
			// It gets no history: another network's config brings those children, and can do so on every node.
			return withheldVerdict(m.Device, Withheld, state, "delete the pods that have macvlans, or change their network to ipvlan"), true
		}
		if problem := b.hookProblem(interfaceHook(b.entry, m.Device, parent), takesAdapter); problem.Exists() {
			return withheldVerdict(m.Device, HookFailed, "withheld, since "+problem.Fact, problem.Fix).withHistory(problem.History), true
		}
	}
	return Verdict{}, false
}

// hasMacvlans reports whether a parent accepts a further hardware address, and has also just refused an ipvlan.
// The address alone is no proof, since a pod with NET_RAW can add one through its ipvlan.
func (b builder) hasMacvlans(d rdma.Device, parent rdma.Parent) bool {
	if !parent.Netdev.MayHaveMacvlans {
		return false
	}
	return b.hookProblem(interfaceHook(b.entry, d, parent), []grant.HookCause{grant.ParentBusy}).Exists()
}

// macvlanWarnings tells of the signs of macvlans that the hook has not confirmed.
func macvlanWarnings(members []Member) []string {
	var warnings []string
	for _, m := range members {
		for _, parent := range m.Parents {
			if parent.Netdev.MayHaveMacvlans {
				warnings = append(warnings, parent.Netdev.Name+" accepts frames for a second hardware address: "+
					"if a macvlan has that address, new pods cannot get their interface on this link")
			}
		}
	}
	return warnings
}

// explainNoParent tells why no interface of a RoCE adapter is in one of the pool's networks.
func (b builder) explainNoParent(m Member) Verdict {
	d := m.Device
	if slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Pending }) {
		return withheldVerdict(d, Pending, "withheld until netlink answers, since networks needs to know its addresses", "")
	}
	// A network manager can take the address off a link without a carrier. The dead link is then the cause.
	if !hasActivePort(m.Ports) {
		problem := b.examinePorts(m)
		return Verdict{Device: d.Name, Reason: "withheld, since " + problem.Message(), Problem: problem, near: true}
	}

	fact, fix := b.describeAddresses(m)
	former, hadParent := b.formerNetwork(d, m.Ports)
	if hadParent {
		fact = fmt.Sprintf("it has lost its address in %s (%s)", former.Host, fact)
		fix = "give it that address again, or send the plugin SIGHUP to accept the change"
	}
	return withheldVerdict(d, Withheld, "withheld, since "+fact, fix).withHistory(b.historyOf(d, hadParent))
}
