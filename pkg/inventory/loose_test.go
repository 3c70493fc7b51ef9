package inventory

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestANICWithoutAnRDMADeviceIsSeenWithItsUppers(t *testing.T) {
	h := newHost(t,
		fakehost.Adapter{PCI: "0000:41:00.0", Driver: "bnxt_en", Ports: fakehost.RoCE("ens1")},
		fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")},
	)
	h.Bond("bond0", "ens1")
	want := []rdma.NIC{{Names: []string{"ens1", "bond0"}, Driver: "bnxt_en"}}
	expectEqual(t, "the plain NICs", scan(t, h.Root).PlainNICs, want)
}

func TestAVirtualIPoIBChildJoinsItsOwnInfiniBandParentOnce(t *testing.T) {
	const index = 7
	loose := looseNetdevs{children: map[int][]rdma.Netdev{index: {{Name: "child", Role: rdma.Upper}}}}
	parent := rdma.Netdev{Name: "ib0", Index: index, Role: rdma.Own, LinkLayer: rdma.InfiniBand, Port: 2}
	child := rdma.Netdev{Name: "child", Role: rdma.Upper, Port: 2}
	for _, c := range []struct {
		name      string
		netdevs   []rdma.Netdev
		wantAdded []rdma.Netdev
	}{
		{name: "its parent", netdevs: []rdma.Netdev{parent}, wantAdded: []rdma.Netdev{child}},
		{name: "listed already", netdevs: []rdma.Netdev{parent, child}},
		{
			name:      "listed for another port",
			netdevs:   []rdma.Netdev{parent, {Name: "child", Role: rdma.Upper, Port: 1}},
			wantAdded: []rdma.Netdev{child},
		},
		{name: "Ethernet", netdevs: []rdma.Netdev{{Index: index, Role: rdma.Own, LinkLayer: rdma.Ethernet}}},
		{name: "an upper", netdevs: []rdma.Netdev{{Index: index, Role: rdma.Upper, LinkLayer: rdma.InfiniBand}}},
	} {
		expectEqual(t, c.name, loose.withChildren(c.netdevs), slices.Concat(c.netdevs, c.wantAdded))
	}
}
