package selector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

var (
	ethernet = []rdma.Port{{Number: 1, LinkLayer: rdma.Ethernet}}
	twoPorts = rdma.Device{
		Name: "mlx4_0", Kind: rdma.PF, NUMANode: 1,
		PCI:   rdma.PCI{Address: "0000:3b:00.0", Vendor: "15b3", DeviceID: "1003", Driver: "mlx4_core"},
		Ports: []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand}, {Number: 2, LinkLayer: rdma.Ethernet}},
		Netdevs: []rdma.Netdev{
			{Name: "ib0", AltNames: []string{"ibp59s0"}, Role: rdma.Own, Port: 1},
			{Name: "eth1", Role: rdma.Own, Port: 2}, {Name: "bond0", Role: rdma.Upper, Port: 2},
		},
	}
	intel     = rdma.Device{Name: "irdma0", Kind: rdma.PF, NUMANode: -1, PCI: rdma.PCI{Driver: "ice"}, Ports: ethernet}
	switchdev = rdma.Device{Name: "mlx5_0", Kind: rdma.PF, Ports: ethernet, Netdevs: []rdma.Netdev{
		{Name: "up0", Role: rdma.Own}, {Name: "rep0", Role: rdma.Representor},
	}}
	vfInPod = rdma.Device{Name: "mlx5_2", Kind: rdma.VF, Ports: ethernet, PFNames: []string{"up0"}}
	sf      = rdma.Device{Name: "mlx5_3", Kind: rdma.SF, Ports: ethernet, PFNames: []string{"up0"}}
	bridge  = rdma.Device{Name: "mlx5_4", Kind: rdma.Management, BoardID: "MT_0000001121", PCI: rdma.PCI{Address: "0000:05:00.0"}, Ports: ethernet}
	rxe     = rdma.Device{Name: "rxe0", Kind: rdma.Software, Ports: ethernet, Netdevs: []rdma.Netdev{{Name: "eth0"}}}
)

func TestMatchGivesPortsOrTheReason(t *testing.T) {
	for _, c := range []struct {
		device           rdma.Device
		include, exclude Selector
		// want starts the verdict, written as "in [PORTS]: " or "out: " and the reason.
		want string
	}{
		{twoPorts, Selector{Vendors: {"8086", "15b3"}, Drivers: {"mlx*"}}, nil, "in [1 2]: matches vendors 15b3, drivers mlx4_core"},
		{twoPorts, Selector{PCIAddresses: {"0000:3b:*"}, NUMANodes: {"1"}, Kinds: {"pf"}}, nil, "in [1 2]"},
		{twoPorts, Selector{LinkTypes: {"ether"}}, nil, "in [2]"},
		{twoPorts, Selector{IfNames: {"ibp59s0"}}, nil, "in [1]: matches ifNames ibp59s0"},
		{twoPorts, Selector{IfNames: {"bond?"}}, nil, "in [2]: matches ifNames bond0"},
		{twoPorts, Selector{Vendors: {"15b3"}, DeviceIDs: {"1021"}}, nil, `out: deviceIDs wants "1021", but it has 1003`},
		{twoPorts, Selector{Vendors: {"*"}}, nil, `out: vendors wants "*"`},
		{twoPorts, Selector{Vendors: {"8086"}, NUMANodes: {"0"}}, nil, `out: vendors wants "8086", but it has 15b3; numaNodes wants "0", but it has 1`},
		{twoPorts, Selector{Vendors: {"15b3"}}, Selector{Vendors: {"8086"}, IfNames: {"eth*"}}, "out: exclude.ifNames matches eth1"},
		{twoPorts, Selector{DeviceIDs: {"3b00"}}, nil, `out: deviceIDs wants "3b00", but it has 1003 (3b00 is its bus number: write "1003"`},
		{twoPorts, Selector{Vendors: {"1003"}}, nil, `out: vendors wants "1003", but it has 15b3 (1003 is its device ID: use deviceIDs)`},
		{intel, Selector{Drivers: {"irdma"}}, nil, `out: drivers wants "irdma", but it has ice (irdma is the RDMA module: write the PCI driver, "ice")`},
		{intel, Selector{IfNames: {"irdma0"}}, nil, `out: ifNames wants "irdma0", but it has none (irdma0 is the RDMA device's name: use rdmaDevices)`},
		{intel, Selector{NUMANodes: {"0"}}, nil, `out: numaNodes wants "0", but it has none`},
		{intel, Selector{LinkTypes: {"ether"}}, nil, "in [1]"},
		{switchdev, Selector{IfNames: {"rep*"}}, nil, `out: ifNames wants "rep*", but it has up0`},
		{switchdev, Selector{IfNames: {"rep0"}}, nil, "in [1]: matches ifNames rep0; rep0 is a representor"},
		{vfInPod, Selector{LinkTypes: {"ether"}}, nil, "out: it is a VF with no netdev on the host"},
		{vfInPod, Selector{LinkTypes: {"ether"}, Kinds: {"vf"}}, nil, "in [1]"},
		{vfInPod, Selector{PFNames: {"up*"}}, nil, "in [1]: matches pfNames up0"},
		{sf, Selector{PFNames: {"up0"}}, nil, "out: its kind is sf"},
		{sf, Selector{RDMADevices: {"mlx5_[2-3]"}}, nil, "in [1]"},
		{rxe, Selector{LinkTypes: {"ether"}}, nil, "out: its kind is software"},
		{bridge, Selector{RDMADevices: {"mlx5_*"}}, nil, "out: it is an NVSwitch management bridge"},
		{bridge, Selector{PCIAddresses: {"0000:05:*"}, BoardIDs: {"MT_0000001121"}}, nil, "out: it is an NVSwitch"},
		{bridge, Selector{RDMADevices: {"mlx5_4"}}, nil, "in [1]"},
		{bridge, Selector{PCIAddresses: {"0000:05:00.0"}}, nil, "in [1]"},
		{bridge, Selector{Kinds: {"management"}, BoardIDs: {"MT_*1121"}}, nil, "in [1]: matches kinds management, boardIDs MT_0000001121"},
		{rxe, Selector{IfNames: {"eth0"}}, nil, "in [1]"},
	} {
		v := Compile(c.include, c.exclude).Match(c.device)
		got := "out: " + v.Reason
		if v.In {
			var ports []int
			for _, p := range v.Ports {
				ports = append(ports, p.Number)
			}
			got = fmt.Sprintf("in %v: %s; %s", ports, v.Reason, v.Warning)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s by %v:\n got %s\nwant %s", c.device.Name, c.include, got, c.want)
		}
	}
}

func TestNormalizeTakesValuesAsToolsPrintThem(t *testing.T) {
	const refused = ""
	for key, values := range map[Key]map[string]string{
		Vendors:   {"0x15B3": "15b3", "mellanox": refused, "15b3:1021": refused, "": refused},
		LinkTypes: {"IB": "infiniband", "InfiniBand": "infiniband", "RoCE": "ether", "Ethernet": "ether", "eth": "ether", "iwarp": refused},
		PCIAddresses: {"3B:00.0": "0000:3b:00.0", "00000000:3B:00.0": "0000:3b:00.0", "10000:01:00.0": "10000:01:00.0", "0000:3B:*": "0000:3b:*", "3b00": refused,
			"29:00.*": "0000:29:00.*", "29:*": "0000:29:*", "[12]9:00.0": "0000:[12]9:00.0", "2*:00.0": "0000:2*:00.0", "00000000:29:*": "0000:29:*",
			"0001:*": "0001:*", "*:00.0": "*:00.0", "00:01.0/29:00.0": "0000:29:00.0", "0002:00:01.0/29:00.0": "0002:29:00.0",
		},
		NUMANodes: {"01": "1", "-1": refused, "0.5": refused},
		Kinds:     {"VF": "vf", "physical": refused},
		IfNames:   {"ib[!8]": "ib[^8]", "ib[0-": refused, "ib0,ib1": refused, "IB0": "IB0"},
	} {
		for value, want := range values {
			if got, err := key.Normalize(value); got != want || (err != nil) != (want == refused) {
				t.Errorf("%s %q: got %q, %v, want %q", key, value, got, err, want)
			}
		}
	}
}

func TestMissCostsAndSaysLittleWhateverTheConfig(t *testing.T) {
	names := []string{strings.Repeat("x", 1<<20)}
	for i := range 110_000 {
		names = append(names, fmt.Sprint("n", i))
	}
	matcher := Compile(Selector{IfNames: names}, nil)
	var v Verdict
	if allocations := testing.AllocsPerRun(1, func() { v = matcher.Match(twoPorts) }); allocations > 200 || len(v.Reason) > 300 {
		t.Errorf("a mismatch takes %v allocations, and its reason has %d bytes", allocations, len(v.Reason))
	}
}
