package inventory

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestALAGPartnerIsASparePFWithTheSameMaster(t *testing.T) {
	for _, c := range []struct {
		name, device string
		bonded       []string
		partnerIsVF  bool
		want         bool
	}{
		{name: "in one bond", device: "mlx5_0", bonded: []string{"p0", "p1"}, want: true},
		{name: "no bond, but the name of a LAG", device: "mlx5_bond_0", want: true},
		{name: "no bond", device: "mlx5_0"},
		{name: "not in the bond", device: "mlx5_bond_0", bonded: []string{"p0"}},
		{name: "a VF in the bond", device: "mlx5_0", bonded: []string{"p0", "p1"}, partnerIsVF: true},
	} {
		partner := fakehost.Adapter{PCI: pf2, Ports: fakehost.RoCE("p1")}
		if c.partnerIsVF {
			partner.PF = pf
		}
		h := newHost(t, fakehost.Adapter{Name: c.device, PCI: pf, Ports: fakehost.RoCE("p0")}, partner)
		h.Bond("bond0", c.bonded...)
		netdevs := netdevViews(scan(t, h.Root).Devices[0].Netdevs)
		expectEqual(t, c.name, slices.Contains(netdevs, netdevView{Name: "p1", Role: rdma.Own, Port: 1}), c.want)
	}
}

func TestAMemberOfABondTellsItsLinkAndWhetherTheBondSharesTheLoad(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("p0")})
	expectEqual(t, "in no bond", scan(t, h.Root).Devices[0].Netdevs[0].Bond, rdma.Membership{})
	h.Bond("bond0", "p0")
	for _, c := range []struct {
		mode, status string
		want         rdma.Membership
	}{
		{mode: "802.3ad 4", status: "up", want: rdma.Membership{Name: "bond0", Shares: true}},
		{mode: "active-backup 1", status: "down", want: rdma.Membership{Name: "bond0", Down: true}},
		{mode: "broadcast 3", status: "up", want: rdma.Membership{Name: "bond0"}},
	} {
		h.Write(h.NetdevDir("bond0")+"/bonding/mode", c.mode)
		h.SetBondLink("p0", c.status)
		expectEqual(t, c.mode, scan(t, h.Root).Devices[0].Netdevs[0].Bond, c.want)
	}
}

func TestAnIPoIBNetdevTellsNoBond(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	h.Bond("bond0", "ib0")
	expectEqual(t, "the bond", scan(t, h.Root).Devices[0].Netdevs[0].Bond, rdma.Membership{})
}

func TestPartnersAreTheOtherFunctionsOnWhichADeviceHasItsOwnNetdevs(t *testing.T) {
	for shape, want := range map[string][]string{
		"hardware LAG with a VLAN":               {pf2},
		"four planes, with netlink's map":        {pf2, "0000:3b:00.2", "0000:3b:00.3"},
		"software bond":                          nil,
		"switchdev with a VF in a pod and an SF": nil,
	} {
		h := newHost(t)
		fakehost.Shapes[shape].Build(h)
		var got []string
		for _, d := range scan(t, h.Root).Devices {
			got = append(got, d.Partners...)
		}
		expectEqual(t, shape, got, want)
	}
}
