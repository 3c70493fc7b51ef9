package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func cardAddresses(host rdma.Host) []string {
	var addresses []string
	for _, card := range host.BareCards {
		addresses = append(addresses, card.PCI.Address)
	}
	return addresses
}

func TestABareCardIsANetworkPFWithNoUseOfAnRDMADevice(t *testing.T) {
	h := newHost(t,
		fakehost.Adapter{Name: "mlx5_0", PCI: pf},
		fakehost.Adapter{PCI: pf2, Ports: fakehost.RoCE("partner")},
		fakehost.Adapter{PCI: "0000:41:00.0", NUMANode: 1, Ports: fakehost.RoCE("ens1")},
		fakehost.Adapter{PCI: "0000:41:00.2", PF: "0000:41:00.0"},
		fakehost.Adapter{PCI: "0000:42:00.0"},
		fakehost.Adapter{PCI: "0000:43:00.0", Driver: "vfio-pci"},
		fakehost.Adapter{PCI: "0000:44:00.0"},
	)
	h.Delete(pciBusDir + "/0000:42:00.0/driver")
	h.Write(pciBusDir+"/0000:44:00.0/class", "0x030200") // a GPU
	expectEqual(t, "the bare cards", scan(t, h.Root).BareCards, []rdma.Card{
		{
			PCI: rdma.PCI{
				Address: "0000:41:00.0", Vendor: "15b3", DeviceID: "1021", Driver: "mlx5_core", Bridges: []string{"pci0000:41"},
			},
			NUMANode: 1, LinkLayer: rdma.Ethernet, Names: []string{"ens1"},
		},
		{
			PCI:       rdma.PCI{Address: "0000:42:00.0", Vendor: "15b3", DeviceID: "1021", Bridges: []string{"pci0000:42"}},
			LinkLayer: rdma.InfiniBand,
		},
	})
}

func TestAFunctionWithoutANetdevIsBareBesideAWorkingOne(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf}, fakehost.Adapter{PCI: pf2})
	expectEqual(t, "the bare cards", cardAddresses(scan(t, h.Root)), []string{pf2})
}

func TestTheClassOfAFunctionIsRememberedWhileItIsOnTheBus(t *testing.T) {
	const class = pciBusDir + "/" + pf + "/class"
	h := newHost(t, fakehost.Adapter{PCI: pf})
	s := newScanner(newTree(h.Root), nil)
	for _, step := range []struct {
		name   string
		change func()
		want   []string
	}{
		{name: "an unreadable class", change: func() { h.Delete(class) }},
		{name: "a network class", change: func() { h.Write(class, "0x020000") }, want: []string{pf}},
		{name: "unplugged", change: func() { h.Delete(pciBusDir + "/" + pf) }},
		{
			name: "a GPU in its place",
			change: func() {
				h.Add(fakehost.Adapter{PCI: pf})
				h.Write(class, "0x030200")
			},
		},
		{name: "a class that is not read again", change: func() { h.Write(class, "0x020000") }},
	} {
		step.change()
		expectEqual(t, step.name, cardAddresses(rescan(t, s)), step.want)
	}
}
