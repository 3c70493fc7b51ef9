package hook

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

var (
	address = netip.MustParseAddr
	prefix  = netip.MustParsePrefix

	first  = rdma.Network{Host: prefix("192.168.20.0/24"), Pod: prefix("10.20.0.0/16")}
	second = rdma.Network{Host: prefix("192.168.21.0/24"), Pod: prefix("10.21.0.0/16")}
	routed = rdma.Network{Host: prefix("10.8.0.0/24"), Pod: prefix("10.64.0.0/16"), Routed: true}
	ranged = rdma.Network{Host: prefix("172.17.0.0/16"), Range: prefix("0.0.0.16/28")}
	ipv6   = rdma.Network{Host: prefix("fd02::/16")}
)

func linkWith(name string, index int, addresses ...string) link {
	l := link{name: name, index: index}
	for _, a := range addresses {
		l.addresses = append(l.addresses, prefix(a))
	}
	return l
}

// task asks for an interface on the link railN of the adapter mlx5_N. Its CDI name is nameN.
func task(n int, network rdma.Network) grant.Task {
	return grant.Task{Name: fmt.Sprint("name", n), Interface: &grant.Interface{
		Network: network, Key: fmt.Sprint("key", n), Port: grant.Port{Device: fmt.Sprint("mlx5_", n), Number: 1}, Parent: fmt.Sprint("rail", n),
	}}
}

// newFacts has a host whose link railN has the index N, and a pod with only the cluster's network.
func newFacts() facts {
	return facts{
		host: []link{
			linkWith("rail4", 4, "192.0.2.1/24", "192.168.20.7/24"),
			linkWith("rail5", 5, "192.168.21.7/24"),
			linkWith("rail6", 6, "192.168.20.8/24"),
		},
		pod:            podNetwork{links: []link{linkWith("lo", 1, "127.0.0.1/8"), linkWith("eth0", 3, "10.244.0.5/32")}},
		ipvlanSettings: func([]int) map[int]ipvlanSettings { return nil },
	}
}

// The interfaces that the tests' pods have on rail4.
var (
	closedInterface = podInterface{parentIndex: 4, network: first, address: address("10.20.7.9")}
	openInterface   = podInterface{parentIndex: 4, network: first, address: address("10.20.7.9"), openTCP: true}
	olderInterface  = podInterface{parentIndex: 4, network: first, address: address("10.20.7.9"), openTCP: true, inMainTable: true}

	routedInterface = podInterface{
		parentIndex: 4, network: routed, address: address("10.64.3.9"), gateway: address("10.8.0.2"), parentAddress: address("10.8.0.3"),
	}
	rangedInterface = podInterface{
		parentIndex: 4, network: ranged, address: address("172.17.1.20"), linkSubnet: prefix("172.17.1.0/27"),
		gateway: address("172.17.1.1"), parentAddress: address("172.17.1.2"),
	}
	ipv6Interface = podInterface{
		parentIndex: 4, network: ipv6, address: address("fd02:1::9"), linkSubnet: prefix("fd02:1::/64"),
		gateway: address("fe80::1"), parentAddress: address("fd02:1::7"),
	}
)

// with returns the pod's network once the hook has added an interface.
func (p podNetwork) with(i podInterface) podNetwork {
	p = p.withRulesOf(i)
	p.links = append(p.links, linkWith(i.name(), 255, netip.PrefixFrom(i.address, i.subnet().Bits()).String()))
	return p
}

// withRulesOf returns the pod's network once the parent of an interface has been deleted.
func (p podNetwork) withRulesOf(i podInterface) podNetwork {
	if !i.inMainTable {
		p.rules = append(p.rules, sharedRules(i.network.IsIPv6())...)
	}
	p.rules = append(p.rules, i.rules()...)
	return p
}

// expect takes an empty list to be the same as nil.
func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !cmp.Equal(got, want, cmpopts.EquateEmpty(), cmpopts.EquateComparable(podInterface{}, rule{}, ipvlanSettings{}, netip.Addr{}, netip.Prefix{})) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// expectFailure returns the CDI names of the tasks that have failed.
func expectFailure(t *testing.T, err error, cause grant.HookCause, text string) []string {
	t.Helper()
	if err == nil {
		t.Fatalf("there is no failure, want %s", cause)
	}
	f := failureOf(err)
	if f.cause != cause || !strings.Contains(f.Error(), text) {
		t.Errorf("the failure is %s (%v), want %s (%s)", f.cause, f, cause, text)
	}
	return f.names
}
