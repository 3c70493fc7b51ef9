package inventory

import (
	"fmt"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestAnEthernetPortWithAnEmptyGIDTableIsRaw(t *testing.T) {
	for _, c := range []struct {
		name  string
		ports []fakehost.Port
		// folder is made in the port's folder.
		folder string
		want   bool
	}{
		{name: "an empty table", ports: fakehost.RoCE("eth0"), folder: "gids", want: true},
		{name: "a table with an entry", ports: fakehost.RoCE("eth0"), folder: "gids/0"},
		{name: "no table", ports: fakehost.RoCE("eth0")},
		{name: "InfiniBand", ports: fakehost.IB("ib0"), folder: "gids"},
	} {
		h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: c.ports})
		h.Mkdir(h.Dir("mlx5_0") + "/ports/1/" + c.folder)
		expectEqual(t, c.name, scan(t, h.Root).Devices[0].Ports[0].RawEthernet, c.want)
	}
}

func TestAPortTakesItsNetdevsLinkLayerOnlyIfItNamesNone(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "efa0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	for file, want := range map[string]rdma.LinkLayer{"": rdma.Ethernet, "Unknown": "", "InfiniBand": rdma.InfiniBand} {
		h.Write(h.Dir("efa0")+"/ports/1/link_layer", file)
		expectEqual(t, "link_layer "+file, scan(t, h.Root).Devices[0].Ports[0].LinkLayer, want)
	}
}

func TestAGIDTableHoldsHalfAsManyAddressesWithRoCEv1(t *testing.T) {
	for firstType, want := range map[string]int{"IB/RoCE v1": 16, "RoCE v2": 33} {
		h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
		for index := range 33 {
			h.Write(fmt.Sprint(h.Dir("mlx5_0"), "/ports/1/gids/", index), "")
		}
		h.Write(h.Dir("mlx5_0")+"/ports/1/gid_attrs/types/0", firstType)
		expectEqual(t, "the room with "+firstType, scan(t, h.Root).Devices[0].Ports[0].GIDRoom, want)
	}
}
