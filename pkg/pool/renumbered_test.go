package pool

import (
	"net/netip"
	"testing"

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
