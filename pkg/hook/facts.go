package hook

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// facts are all that a plan depends on, apart from the tasks.
type facts struct {
	host []link
	// ofHost are all addresses of the host.
	ofHost []netip.Addr
	pod    podNetwork
	// ipvlanSettings returns those of each of these parents that has an ipvlan, by the parent's index.
	// It is a function since it must search all network namespaces, and a restart does not need that.
	ipvlanSettings func(parents []int) map[int]ipvlanSettings
}

// A link is a network interface of the host or of the pod.
type link struct {
	name  string
	index int
	// For a link of the host, addresses and leases are those of [rdma.Netdev]. For a link of the pod, addresses has all.
	addresses, leases []netip.Prefix
	lacksCarrier      bool
}

// addressIn returns the link's address in a subnet.
func (l link) addressIn(subnet netip.Prefix) (netip.Prefix, bool) {
	for _, address := range l.addresses {
		if subnet.Contains(address.Addr()) {
			return address, true
		}
	}
	return netip.Prefix{}, false
}

// isFromHook reports whether a link of the pod is one that the hook has made.
func (l link) isFromHook() bool {
	_, ok := grant.ParseInterfaceName(l.name)
	return ok
}

// A podNetwork is the pod's network namespace.
type podNetwork struct {
	links []link
	// rules are those that the hook has added, in this release or in an earlier one.
	rules []rule
}

// interfaceOn returns the pod's interface on the parent with this index.
func (p podNetwork) interfaceOn(parentIndex int) (link, bool) {
	return linkNamed(p.links, grant.InterfaceName(parentIndex))
}

// has reports whether one of the pod's links has an address.
func (p podNetwork) has(address netip.Addr) bool {
	return slices.ContainsFunc(p.links, func(l link) bool {
		_, hasIt := l.addressIn(netip.PrefixFrom(address, address.BitLen()))
		return hasIt
	})
}

// foreignAddressIn returns an address in a subnet that the pod has from another network.
func (p podNetwork) foreignAddressIn(subnet netip.Prefix) (netip.Addr, bool) {
	for _, l := range p.links {
		if address, isInside := l.addressIn(subnet); isInside && !l.isFromHook() {
			return address.Addr(), true
		}
	}
	return netip.Addr{}, false
}

func linkNamed(links []link, name string) (link, bool) {
	i := slices.IndexFunc(links, func(l link) bool { return l.name == name })
	if i < 0 {
		return link{}, false
	}
	return links[i], true
}

// ipvlanSettings belong to a parent, and not to one ipvlan. Each new ipvlan sets them for all others of that parent.
type ipvlanSettings struct {
	mode ipvlanMode
	// flags tell whether the ipvlans are "private" or "vepa". 0 is "bridge".
	flags uint16
}

// An ipvlanMode has the kernel's values.
type ipvlanMode uint16

const (
	modeL2 ipvlanMode = iota
	modeL3
	modeL3S
)

func (m ipvlanMode) String() string {
	return map[ipvlanMode]string{modeL2: "l2", modeL3: "l3", modeL3S: "l3s"}[m]
}
