package pool

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestANewAddressIsAProblemOnlyWhileOlderPodsRun(t *testing.T) {
	network := configOf(t, entry(withNetwork)).Pools[0].Networks[0]
	inOldBlock, inNewBlock := netip.MustParseAddr("10.20.7.5"), netip.MustParseAddr("10.20.8.5")
	renumbered := activeHost(1, addressed("192.168.20.8/24"))
	for _, c := range []struct {
		name string
		pods PodAddresses
		want blames
	}{
		{name: "the node is drained"},
		{name: "an older pod runs", pods: PodAddresses{Visible: []netip.Addr{inNewBlock, inOldBlock}}, want: ofNode(Renumbered)},
		{name: "only a newer pod runs", pods: PodAddresses{Visible: []netip.Addr{inNewBlock}, Networks: []rdma.Network{network}}},
		{name: "the driver hides a pod's address", pods: PodAddresses{Networks: []rdma.Network{network}}, want: ofNode(Renumbered)},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, withNetwork).settle(activeHost(1, addressed("192.168.20.7/24")))
			expect(t, "it asks for the pods at first", n.last.NeedsPodAddresses(), false)
			n.settle(renumbered).expect("while the pods are unknown", nobody)
			expect(t, "it asks for the pods", n.last.NeedsPodAddresses(), true)
			expect(t, "it is undecided", n.last.Undecided, true)

			n.in.PodAddresses = &c.pods
			n.build().expect("once they are known", c.want)
			expect(t, "it goes on asking", n.last.NeedsPodAddresses(), c.want.Node != nil)
			expect(t, "it is still undecided", n.last.Undecided, false)
			accepted := *n
			accepted.sighup().expect("after SIGHUP", nobody)
			n.in.PodAddresses = &PodAddresses{}
			n.build().expect("after a drain", nobody)
		})
	}
}

func visible(addresses ...string) *PodAddresses {
	pods := &PodAddresses{}
	for _, a := range addresses {
		pods.Visible = append(pods.Visible, netip.MustParseAddr(a))
	}
	return pods
}

// withBackup adds a worse route through a gateway, and an address in a further prefix.
func withBackup(gateway, address string) change {
	return func(d *rdma.Device) {
		link := &d.Netdevs[0]
		backup := link.Routes[link.Addresses[0]][0]
		backup.Gateway, backup.Cost = netip.MustParseAddr(gateway), 1
		link.Routes[link.Addresses[0]] = append(link.Routes[link.Addresses[0]], backup)
		link.Addresses = append(link.Addresses, netip.MustParsePrefix(address))
		link.Routes[netip.MustParsePrefix(address)] = link.Routes[link.Addresses[0]]
	}
}

func TestANewPrefixOrGatewayIsAProblemUntilTheOlderPodsHaveEnded(t *testing.T) {
	const older, newer = "fd02:1::a", "fd02:1::b"
	for _, c := range []struct {
		name     string
		after    rdma.Host
		want     blames
		wantFact string
		isLoss   bool
	}{
		{name: "a new address in the same prefix", after: activeHost(1, behind("fd02:1::8/64", "fe80::1"))},
		{name: "a better prefix and gateway", after: activeHost(1, behind("fd02::7/64", "fe80::2"), withBackup("fe80::1", "fd02:1::7/64"))},
		{name: "a prefix that is deprecated", after: activeHost(1, behind("fd02:2::7/64", "fe80::1"), func(d *rdma.Device) {
			d.Netdevs[0].Deprecated = []netip.Prefix{netip.MustParsePrefix("fd02:1::7/64")}
		})},
		{
			name: "a new prefix", after: activeHost(1, behind("fd02:2::7/64", "fe80::1")),
			want: ofNode(Renumbered), wantFact: "eth0 has the subnet fd02:2::/64, and older pods have addresses in fd02:1::/64",
		},
		{
			name: "a new gateway", after: activeHost(1, behind("fd02:1::7/64", "fe80::2")),
			want: ofNode(Renumbered), wantFact: "eth0 no longer uses the gateway fe80::1, which older pods were given",
		},
		{name: "no gateway", after: activeHost(1, behind("fd02:1::7/64")), want: ofNode(Renumbered, Withheld), wantFact: "no longer uses the gateway", isLoss: true},
		{
			name: "a prefix outside hostSubnet", after: activeHost(1, behind("fd03::7/64", "fe80::1")),
			want: ofNode(Renumbered, Withheld), wantFact: "mlx5_0 no longer has the address fd02:1::7", isLoss: true,
		},
		{name: "a dead link without its address", after: hostWith(down("mlx5_0", roce)), want: ofNode(Down)},
		{name: "a dead link without its route", after: hostWith(down("mlx5_0", behind("fd02:1::7/64"))), want: ofNode(Down)},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := activeHost(1, behind("fd02:1::7/64", "fe80::1"))
			n := newNode(t, withIPv6).settle(before)
			n.in.PodAddresses = visible(older)
			isReported := func() bool { return slices.Contains(causesOf(n.pool()), Renumbered) }
			n.scan(c.after)
			expect(t, "it is reported at once", isReported(), c.wantFact != "" && !c.isLoss)

			n.in.PodAddresses = visible(older, newer)
			n.wait(time.Minute).restart().build().expect("after a minute", c.want)
			if c.wantFact != "" {
				expectText(t, "the fact", n.pool().DeviceProblems[0].Fact, c.wantFact)
			}
			undone := *n
			undone.in.PodAddresses = visible(older)
			undone.scan(before).expect("once the change is undone", nobody)
			expect(t, "it then asks for the pods", undone.last.NeedsPodAddresses(), false)

			n.in.PodAddresses = visible(newer)
			n.build()
			expect(t, "it is reported once the older pod has ended", isReported(), false)
			expect(t, "it then asks for the pods", n.last.NeedsPodAddresses(), false)
		})
	}
}

func TestAGatewayCanBeReplacedInStepsWithoutAProblem(t *testing.T) {
	n := newNode(t, withIPv6).settle(activeHost(1, behind("fd02:1::7/64", "fe80::1")))
	n.in.PodAddresses = visible("fd02:1::a")
	n.settle(activeHost(1, behind("fd02:1::7/64", "fe80::2"), withBackup("fe80::1", "fd02:9::7/64")))
	last, early := activeHost(1, behind("fd02:1::7/64", "fe80::2")), *n
	early.settle(last).expect("if the old one goes while its pod runs", ofNode(Renumbered))
	n.in.PodAddresses = visible("fd02:1::b")
	n.build().settle(last).expect("if that pod has ended", nobody)
}

func TestWhatPodsOfABlockDoNotNeedIsNoHarm(t *testing.T) {
	n := newNode(t, withNetwork).settle(activeHost(1, behind("192.168.20.7/24")))
	n.in.PodAddresses = visible("10.20.7.5")
	n.settle(activeHost(1, roce)).build().expect("without the address", ofNode(Withheld))
	with, without := activeHost(1, behind("192.168.20.7/24", "192.168.20.1")), activeHost(1, behind("192.168.20.7/24"))
	n.settle(with).expect("with a first gateway", nobody)
	n.settle(without).build().expect("when that goes, and no pod has got it", nobody)

	n.settle(with).in.PodAddresses = visible("10.20.7.5", "10.20.7.6")
	n.settle(without).build().expect("when a pod has got it", ofNode(Renumbered))
}

func TestAnUndoHarmsThePodsFromBetween(t *testing.T) {
	first, second := activeHost(1, behind("fd02:1::7/64", "fe80::1")), activeHost(1, behind("fd02:2::7/64", "fe80::1"))
	n := newNode(t, withIPv6).settle(first)
	n.in.PodAddresses = visible("fd02:1::a")
	n.settle(second).in.PodAddresses = visible("fd02:1::a", "fd02:2::b")
	hidden := *n
	n.settle(first).expect("after the undo", ofNode(Renumbered))
	expectText(t, "the fact", n.pool().DeviceProblems[0].Fact, "older pods have addresses in fd02:2::/64")
	n.in.PodAddresses = visible("fd02:1::a")
	n.build().expect("once that pod has ended", nobody)

	hidden.in.PodAddresses = &PodAddresses{Networks: n.in.Config.Networks()}
	hidden.build().expect("if the driver hides the addresses", ofNode(Renumbered))
	hidden.settle(first).expect("after an undo with that driver", nobody)
}

func TestAVirtualIPOfTheHostIsNoPod(t *testing.T) {
	n := newNode(t, withRange).settle(activeHost(1, behind("172.17.1.2/27", "172.17.1.1")))
	n.in.PodAddresses = visible("172.17.1.5")
	n.in.PodAddresses.Foreign = n.in.PodAddresses.Visible
	n.settle(activeHost(1, behind("172.17.1.2/27", "172.17.1.3"))).expect("with a new gateway", nobody)
}

func TestTheAddressThatTheEarlierReleaseHasSavedStillCounts(t *testing.T) {
	n := newNode(t, withNetwork).settle(activeHost(1, addressed("192.168.20.7/24")))
	saved := n.in.Memory.Pools["rdma/ib"]
	saved.Origins = nil
	n.in.Memory.Pools["rdma/ib"] = saved
	n.in.PodAddresses = visible("10.20.7.5")
	n.restart().settle(activeHost(1, addressed("192.168.20.8/24"))).expect("after an upgrade", ofNode(Renumbered))
}

func TestEachNetworkOfAPortHasItsOwnOrigin(t *testing.T) {
	const keys = `"networks": [{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}, {"hostSubnet": "fd02::/16"}]`
	dualStack := func(prefix string) rdma.Host {
		return activeHost(1, addressed("192.168.20.7/24"), func(d *rdma.Device) { d.Netdevs[0].Leases = []netip.Prefix{netip.MustParsePrefix(prefix)} })
	}
	n := newNode(t, keys).settle(dualStack("fd02:1::7/64"))
	n.in.PodAddresses = visible("10.20.7.5", "fd02:1::a")
	n.build().expect("at first", nobody).settle(dualStack("fd02:2::7/64")).expect("with a new prefix", ofNode(Renumbered))
}
