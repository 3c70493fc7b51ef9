package inventory

import (
	"reflect"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestTheKernelTellsTheAddressesAndMacvlansOfEthernetNetdevs(t *testing.T) {
	inOwnNetwork(t, func() {
		addressed := addRaisedLink(t, veth("eth0"))
		addAddress(t, addressed, "192.0.2.1/24")
		addRaisedLink(t, macvlan("child0", addressed))
		bare := addRaisedLink(t, veth("eth1"))
		addRaisedLink(t, macvlan("child1", bare))
		ipoib := addRaisedLink(t, veth("ib0"))
		addAddress(t, ipoib, "198.51.100.1/24")
		netdevs := []rdma.Netdev{
			{Name: "gone", Index: 999},
			netdevOf(addressed, rdma.Own),
			netdevOf(bare, rdma.Own),
			netdevOf(ipoib, rdma.Own),
		}
		netdevs[3].LinkLayer = rdma.InfiniBand

		want := map[int]linkFacts{
			addressed.Attrs().Index: {addresses: prefixes("192.0.2.1/24"), hasMacvlans: true},
			bare.Attrs().Index:      {},
			ipoib.Attrs().Index:     {},
		}
		if got := newTree("/").linkFacts(netdevs); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestASnapshotTellsTheLinkFactsThatItRecorded(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.Write(factsFile, `{"version": 1, "altNames": {"eth0": ["enp59s0"]},
		"subnets": {"eth0": ["192.0.2.0/24"]}, "macvlanParents": ["eth0"]}`)
	n := scan(t, h.Root).Devices[0].Netdevs[0]
	expectEqual(t, "the alternative names", n.AltNames, []string{"enp59s0"})
	expectEqual(t, "the addresses", n.Addresses, prefixes("192.0.2.0/24"))
	expectEqual(t, "it has macvlans", n.HasMacvlans, true)
}
