package hook

// This file tells from a pod's rules what the hook has given it before. It does no I/O.

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// hasRule reports whether the pod has a rule with this priority for a source address.
func (p podNetwork) hasRule(priority int, address netip.Addr) bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool { return r.priority == priority && r.from.Addr() == address })
}

// hasOpenTCP tells how the hook has set an address up. Without any rule for that address, TCP counts as closed.
func (p podNetwork) hasOpenTCP(address netip.Addr) bool {
	return slices.Contains(p.routedAddresses(), address) && !p.hasRule(closeTCP, address)
}

// isInMainTable reports whether the release 3488db8 has set an address up. After a rollback, an address can have both rules.
func (p podNetwork) isInMainTable(address netip.Addr) bool {
	return p.hasRule(fromAddressOfMainTable, address) && !p.hasRule(fromAddress, address)
}

// routedAddresses returns each address for which the pod has a table, also if the pod no longer has that address.
func (p podNetwork) routedAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, r := range p.rules {
		if r.priority == fromAddress || r.priority == fromAddressOfMainTable {
			addresses = append(addresses, r.from.Addr())
		}
	}
	return addresses
}

// staleRules returns the rules for interfaces and addresses that the pod no longer has. The kernel leaves those in place.
func (p podNetwork) staleRules() []rule {
	var stale []rule
	for _, r := range p.rules {
		isNeededBy := func(l link) bool { return l.needs(r) }
		if !slices.ContainsFunc(p.links, isNeededBy) {
			stale = append(stale, r)
		}
	}
	return stale
}

// needs reports whether a rule is for this link of the pod.
func (l link) needs(r rule) bool {
	parentIndex, isFromHook := grant.ParseInterfaceName(l.name)
	isForOtherInterface := r.table >= firstTable && r.table != firstTable+parentIndex
	if !isFromHook || isForOtherInterface {
		return false
	}
	_, hasSource := l.addressIn(r.from)
	return hasSource || r.isForNoAddress()
}
