package selector

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// The devices that the tests of this package share.
var (
	ethernet = []rdma.Port{{Number: 1, LinkLayer: rdma.Ethernet}}
	twoPorts = rdma.Device{
		Name: "mlx4_0", Kind: rdma.PF, NUMANode: 1, BoardID: "MT_1090120019",
		PCI:   rdma.PCI{Address: "0000:3b:00.0", Vendor: "15b3", DeviceID: "1003", Driver: "mlx4_core"},
		Ports: []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand}, {Number: 2, LinkLayer: rdma.Ethernet}},
		Netdevs: []rdma.Netdev{
			{Name: "ib0", Index: 4, AltNames: []string{"ibp59s0"}, Role: rdma.Own, Port: 1},
			{Name: "eth1", Index: 5, Role: rdma.Own, Port: 2},
			{Name: "bond0", Index: 6, Role: rdma.Upper, Port: 2},
		},
	}
	intel     = rdma.Device{Name: "irdma0", Kind: rdma.PF, NUMANode: -1, PCI: rdma.PCI{Driver: "ice"}, Ports: ethernet}
	switchdev = rdma.Device{
		Name: "mlx5_0", Kind: rdma.PF, Ports: ethernet,
		Netdevs: []rdma.Netdev{{Name: "p0", Role: rdma.Own}, {Name: "rep0", Role: rdma.Representor}},
	}
	vfInPod = rdma.Device{Name: "mlx5_2", Kind: rdma.VF, Ports: ethernet, PFNames: []string{"p0"}}
	sf      = rdma.Device{Name: "mlx5_3", Kind: rdma.SF, Ports: ethernet, PFNames: []string{"p0"}}
	bridge  = rdma.Device{
		Name: "mlx5_4", Kind: rdma.Management, BoardID: "MT_0000001121", Ports: ethernet,
		PCI: rdma.PCI{Address: "0000:05:00.0"},
	}
	rxe          = rdma.Device{Name: "rxe0", Kind: rdma.Software, Ports: ethernet, Netdevs: []rdma.Netdev{{Name: "eth0"}}}
	unidentified = rdma.Device{Name: "mlx5_5", Kind: rdma.PF, NUMANode: -1, Unidentified: true}
)

func TestMatchGivesTheReasonEitherWay(t *testing.T) {
	for _, c := range []struct {
		name             string
		device           rdma.Device
		include, exclude Selector
		want             Verdict
	}{
		{
			name: "one value of each key", device: twoPorts,
			include: Selector{Vendors: {"8086", "15b3"}, Drivers: {"mlx*"}, IfNames: {}},
			want:    Verdict{In: true, Reason: "matches vendors 15b3, drivers mlx4_core"},
		},
		{
			name: "an address, a NUMA node and a kind", device: twoPorts,
			include: Selector{PCIAddresses: {"0000:3b:*"}, NUMANodes: {"1"}, Kinds: {"pf"}},
			want:    Verdict{In: true, Reason: "matches pciAddresses 0000:3b:00.0, numaNodes 1, kinds pf"},
		},
		{
			name: "an alternative name", device: twoPorts, include: Selector{IfNames: {"ibp59s0"}},
			want: Verdict{In: true, Reason: "matches ifNames ibp59s0"},
		},
		{
			name: "a bond", device: twoPorts, include: Selector{IfNames: {"bond?"}},
			want: Verdict{In: true, Reason: "matches ifNames bond0"},
		},
		{
			name: "the PF of a VF", device: vfInPod, include: Selector{PFNames: {"p*"}},
			want: Verdict{In: true, Reason: "matches pfNames p0"},
		},
		{
			name: "a bridge by its kind and its board", device: bridge,
			include: Selector{Kinds: {"management"}, BoardIDs: {"MT_*1121"}},
			want:    Verdict{In: true, Reason: "matches kinds management, boardIDs MT_0000001121"},
		},
		{
			name: "one key of two differs", device: twoPorts, include: Selector{Vendors: {"15b3"}, DeviceIDs: {"1021"}},
			want: Verdict{Reason: `deviceIDs wants "1021", but it has 1003`, Group: `deviceIDs wants "1021", but it has 1003`},
		},
		{
			name: "two keys do not match", device: twoPorts, include: Selector{Vendors: {"8086"}, NUMANodes: {"0"}},
			want: Verdict{
				Reason: `vendors wants "8086", but it has 15b3; numaNodes wants "0", but it has 1`,
				Group:  `vendors wants "8086", but it has 15b3; numaNodes wants "0", but it has 1`,
			},
		},
		{
			name: "no value under the key", device: intel, include: Selector{NUMANodes: {"0"}},
			want: Verdict{Reason: `numaNodes wants "0", but it has none`, Group: `numaNodes wants "0", but it has none`},
		},
		{
			name: "excluded by any one key", device: twoPorts,
			include: Selector{Vendors: {"15b3"}}, exclude: Selector{Vendors: {"8086"}, IfNames: {"eth*"}},
			want: Verdict{Reason: "exclude.ifNames matches eth1"},
		},
		{
			name: "a representor by a glob", device: switchdev, include: Selector{IfNames: {"rep*"}},
			want: Verdict{Reason: `ifNames wants "rep*", but it has p0`, Group: `ifNames wants "rep*"`},
		},
		{
			name: "a representor by its name", device: switchdev, include: Selector{IfNames: {"rep0"}},
			want: Verdict{
				In: true, Reason: "matches ifNames rep0",
				Warning: "rep0 is a representor, so it selects the whole adapter mlx5_0: to select VFs, use pfNames",
			},
		},
		{
			name: "a fact that is not known yet", device: unidentified,
			include: Selector{Vendors: {"15b3"}, RDMADevices: {"mlx5_*"}},
			want:    Verdict{In: true, Reason: "matches rdmaDevices mlx5_5"},
		},
		{
			name: "a known fact of an unidentified device", device: unidentified, include: Selector{RDMADevices: {"a"}},
			want: Verdict{Reason: `rdmaDevices wants "a", but it has mlx5_5`, Group: `rdmaDevices wants "a"`},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := Compile(c.include, c.exclude).Match(c.device)
			got.Ports = nil // they have a test of their own
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestADeviceMayStillMatchByAnAlternativeNameThatIsNotKnownYet(t *testing.T) {
	byName := Selector{IfNames: {"enp59s0"}}
	pending := rdma.Netdev{Name: "eth0", Role: rdma.Own, Pending: true}
	for _, c := range []struct {
		name             string
		netdev           rdma.Netdev
		include, exclude Selector
		want             bool
	}{
		{name: "netlink has not answered", netdev: pending, include: byName, want: true},
		{name: "netlink has answered", netdev: rdma.Netdev{Name: "eth0", Role: rdma.Own}, include: byName},
		{name: "only a VLAN is new", netdev: rdma.Netdev{Name: "eth0.7", Role: rdma.Upper, Pending: true}, include: byName},
		{name: "another key does not match", netdev: pending, include: Selector{Vendors: {"8086"}}},
		{name: "two keys do not match", netdev: pending, include: Selector{IfNames: {"enp59s0"}, BoardIDs: {"x"}}},
		{name: "it is excluded", netdev: pending, include: byName, exclude: Selector{IfNames: {"eth0"}}},
	} {
		verdict := Compile(c.include, c.exclude).Match(rdma.Device{Kind: rdma.PF, Netdevs: []rdma.Netdev{c.netdev}})
		if verdict.In || verdict.MayMatch != c.want {
			t.Errorf("%s: got %+v", c.name, verdict)
		}
	}
}
