package inventory

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	. "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host" //nolint:revive // The table reads better so.
)

// pf and pf2 are the two functions of one card.
const pf, pf2 = "0000:3b:00.0", "0000:3b:00.1"

// shapes are the kinds of host on which scans and snapshots are tested.
var shapes = map[string]struct {
	build func(h *Host)
	// isFaulty tells that a pool may rightly report a problem on this host.
	isFaulty bool
	want     []deviceView
}{
	"no RDMA modules": {
		build: func(h *Host) {
			h.Add(Adapter{PCI: pf, Ports: RoCE("eno1")})
		},
		isFaulty: true,
	},
	"GPU node with an uncabled port": {
		build: func(h *Host) {
			h.Add(GPUNode(2)...)
			h.SetState("mlx5_1", 1, Down)
		},
		want: []deviceView{
			{
				Name: "mlx5_0", Kind: rdma.PF, Key: "0000:13:00.0", ID: "15b3:1021", Driver: "mlx5_core",
				Ports:   []portView{ibActive},
				Netdevs: []netdevView{{Name: "ib0", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
			},
			{
				Name: "mlx5_1", Kind: rdma.PF, Key: "0000:14:00.0", ID: "15b3:1021", Driver: "mlx5_core", NUMANode: 1,
				Ports:   []portView{ibDown},
				Netdevs: []netdevView{{Name: "ib1", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs1", "issm1", "umad1", "rdma_cm"},
			},
		},
	},
	"VM with a passed-through VF and no netdev": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_ib0", PCI: "0101:00:00.0", ID: "15b3:101e", NUMANode: -1})
		},
		want: []deviceView{{
			Name: "mlx5_ib0", Kind: rdma.PF, Key: "0101:00:00.0", ID: "15b3:101e", Driver: "mlx5_core", NUMANode: -1,
			Ports: []portView{ibActive},
			Files: []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
		}},
	},
	"hardware LAG with a VLAN": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_bond_0", PCI: pf, Ports: RoCE("p0"), NoUmad: true})
			h.Add(Adapter{PCI: pf2, Ports: RoCE("p1")})
			h.Bond("bond0", "p0", "p1")
			h.Stack("bond0.100", "bond0")
		},
		want: []deviceView{{
			Name: "mlx5_bond_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
			Ports: []portView{ethernetActive},
			Netdevs: []netdevView{
				{Name: "p0", Role: rdma.Own, Port: 1},
				{Name: "p1", Role: rdma.Own, Port: 1},
				{Name: "bond0", Role: rdma.Upper, Port: 1},
				{Name: "bond0.100", Role: rdma.Upper, Port: 1},
			},
			Files: []string{"uverbs0", "rdma_cm"},
		}},
	},
	"software bond": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_0", PCI: pf, Ports: RoCE("p0"), NoUmad: true})
			h.Add(Adapter{Name: "mlx5_1", PCI: pf2, Ports: RoCE("p1"), NoUmad: true})
			h.Bond("bond0", "p0", "p1")
		},
		want: []deviceView{
			{
				Name: "mlx5_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ethernetActive},
				Netdevs: []netdevView{
					{Name: "p0", Role: rdma.Own, Port: 1},
					{Name: "bond0", Role: rdma.Upper, Port: 1},
				},
				Files: []string{"uverbs0", "rdma_cm"},
			},
			{
				Name: "mlx5_1", Kind: rdma.PF, Key: "0000:3b:00.1", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ethernetActive},
				Netdevs: []netdevView{
					{Name: "p1", Role: rdma.Own, Port: 1},
					{Name: "bond0", Role: rdma.Upper, Port: 1},
				},
				Files: []string{"uverbs1", "rdma_cm"},
			},
		},
	},
	"IPoIB children": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_0", PCI: pf, Ports: IB("ib0")})
			h.Child("a.8001", "ib0", false)
			h.Child("ib0.8002", "ib0", true)
		},
		want: []deviceView{{
			Name: "mlx5_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
			Ports: []portView{ibActive},
			Netdevs: []netdevView{
				{Name: "ib0", Role: rdma.Own, Port: 1},
				{Name: "a.8001", Role: rdma.Upper, Port: 1},
				{Name: "ib0.8002", Role: rdma.Upper, Port: 1},
			},
			Files: []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
		}},
	},
	"ConnectX-3 with two link layers": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "mlx4_0", PCI: pf, ID: "15b3:1003", Driver: "mlx4_core", Ports: []Port{
				{Layer: InfiniBand, State: Init, Netdev: "ibp3s0"}, {Layer: Ethernet, Netdev: "enp3s0d1"},
			}})
		},
		want: []deviceView{{
			Name: "mlx4_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1003", Driver: "mlx4_core",
			Ports: []portView{ibInit, ethernetActive},
			Netdevs: []netdevView{
				{Name: "enp3s0d1", Role: rdma.Own, Port: 2},
				{Name: "ibp3s0", Role: rdma.Own, Port: 1},
			},
			Files: []string{"uverbs0", "issm0", "issm1", "umad0", "umad1", "rdma_cm"},
		}},
	},
	"ConnectX-8 with its SMI sub-device": {
		build: func(h *Host) {
			h.Add(XDR(0, pf)...)
		},
		want: []deviceView{{
			Name: "mlx5_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1023", Driver: "mlx5_core",
			Ports:   []portView{ibActive},
			Netdevs: []netdevView{{Name: "ib0", Role: rdma.Own, Port: 1}},
			Files: []string{
				"uverbs0", "issm0", "umad0", "issm1", "issm2", "issm3", "issm4",
				"umad1", "umad2", "umad3", "umad4", "rdma_cm",
			},
		}},
	},
	"a sub-device that only netlink can tell, and an adapter whose uverbs file is late": {
		build: func(h *Host) {
			for _, name := range []string{"a", "late", "planes"} {
				h.Add(Adapter{Name: name, PCI: pf, NoUverbs: name != "a", NoUmad: name != "planes"})
			}
			h.Write("/rdma-snapshot.json", `{"version": 1, "parents": {"planes": "a"}}`)
		},
		want: []deviceView{
			{
				Name: "a", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ibActive},
				Files: []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
			},
			{
				Name: "late", Kind: rdma.PF, Key: "dev-727706d6", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ibActive},
				Files: []string{"rdma_cm"},
			},
		},
	},
	"NVSwitch bridges, of which one has the mark": {
		build: func(h *Host) {
			h.AddBridges()
			h.Remove("bridge1")
			h.Remove("bridge3")
			h.Add(GPUNode(1)...)
		},
		want: []deviceView{
			{
				Name: "bridge0", Kind: rdma.Management, Key: "0000:05:00.0", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ibActive},
				Files: []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
			},
			{
				Name: "bridge2", Kind: rdma.Management, Key: "0000:05:00.2", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ibActive},
				Files: []string{"uverbs2", "issm2", "umad2", "rdma_cm"},
			},
			{
				Name: "mlx5_0", Kind: rdma.PF, Key: "0000:13:00.0", ID: "15b3:1021", Driver: "mlx5_core",
				Ports:   []portView{ibActive},
				Netdevs: []netdevView{{Name: "ib0", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs4", "issm4", "umad4", "rdma_cm"},
			},
		},
	},
	"four planes, with netlink's map": {
		build: func(h *Host) {
			h.SetPortNetdevs("r", h.AddPlanes("r", "0000:3b:00"))
		},
		want: []deviceView{{
			Name: "r", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1023", Driver: "mlx5_core",
			Ports: []portView{ethernetActive, ethernetActive, ethernetActive, ethernetActive},
			Netdevs: []netdevView{
				{Name: "rp0", Role: rdma.Own, Port: 3},
				{Name: "rp0r0", Role: rdma.Representor, Port: 0},
				{Name: "rp0r1", Role: rdma.Representor, Port: 0},
				{Name: "rp1", Role: rdma.Own, Port: 6},
				{Name: "rp2", Role: rdma.Own, Port: 9},
				{Name: "rp3", Role: rdma.Own, Port: 12},
			},
			Files: []string{"uverbs0", "rdma_cm"},
		}},
	},
	"a map that names no listed port": {
		build: func(h *Host) {
			h.AddSwitchdev("r", pf, "p0")
			h.SetPortNetdevs("r", map[int]string{9: "p0"})
		},
		want: []deviceView{{
			Name: "r", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
			Ports: []portView{ethernetActive},
			Netdevs: []netdevView{
				{Name: "p0", Role: rdma.Own, Port: 3},
				{Name: "rep0", Role: rdma.Representor, Port: 0},
				{Name: "rep1", Role: rdma.Representor, Port: 0},
			},
			Files: []string{"uverbs0", "rdma_cm"},
		}},
	},
	"two physical ports on one function, without a map": {
		build: func(h *Host) {
			h.AddSwitchdev("r", pf, "p0")
			h.Representor("p1", "p0", "p1")
		},
		want: []deviceView{{
			Name: "r", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
			Ports: []portView{ethernetDown, ethernetDown, ethernetActive},
			Netdevs: []netdevView{
				{Name: "p0", Role: rdma.Own, Port: 0},
				{Name: "p1", Role: rdma.Own, Port: 0},
				{Name: "rep0", Role: rdma.Representor, Port: 0},
				{Name: "rep1", Role: rdma.Representor, Port: 0},
			},
			Files: []string{"uverbs0", "rdma_cm"},
		}},
	},
	"four planes, without a map": {
		build: func(h *Host) {
			h.AddPlanes("r", "0000:3b:00")
		},
		want: []deviceView{{
			Name: "r", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1023", Driver: "mlx5_core",
			Ports: []portView{
				ethernetDown, ethernetDown, ethernetActive,
				ethernetDown, ethernetDown, ethernetActive,
				ethernetDown, ethernetDown, ethernetActive,
				ethernetDown, ethernetDown, ethernetActive,
			},
			Netdevs: []netdevView{
				{Name: "rp0", Role: rdma.Own, Port: 0},
				{Name: "rp0r0", Role: rdma.Representor, Port: 0},
				{Name: "rp0r1", Role: rdma.Representor, Port: 0},
				{Name: "rp1", Role: rdma.Own, Port: 0},
				{Name: "rp2", Role: rdma.Own, Port: 0},
				{Name: "rp3", Role: rdma.Own, Port: 0},
			},
			Files: []string{"uverbs0", "rdma_cm"},
		}},
	},
	"switchdev with a VF in a pod and an SF": {
		build: func(h *Host) {
			h.AddSwitchdev("mlx5_0", pf, "p0")
			h.Add(Adapter{
				Name: "mlx5_2", PCI: "0000:3b:00.2", ID: "15b3:101e", PF: pf,
				Ports: RoCE("vf0"), NoUmad: true,
			})
			h.Add(Adapter{Name: "mlx5_10", PCI: pf, SF: 88, Ports: RoCE("sf88"), NoUmad: true})
			h.MoveIntoPod("vf0")
		},
		want: []deviceView{
			{
				Name: "mlx5_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
				Ports: []portView{ethernetActive},
				Netdevs: []netdevView{
					{Name: "p0", Role: rdma.Own, Port: 3},
					{Name: "rep0", Role: rdma.Representor, Port: 0},
					{Name: "rep1", Role: rdma.Representor, Port: 0},
				},
				Files: []string{"uverbs0", "rdma_cm"},
			},
			{
				Name: "mlx5_2", Kind: rdma.VF, Key: "0000:3b:00.2", ID: "15b3:101e", Driver: "mlx5_core",
				PFNames: []string{"p0"},
				Ports:   []portView{ethernetActive},
				Files:   []string{"uverbs1", "rdma_cm"},
			},
			{
				Name: "mlx5_10", Kind: rdma.SF, Key: "0000:3b:00.0-sf88", ID: "15b3:1021", Driver: "mlx5_core",
				PFNames: []string{"p0"},
				Ports:   []portView{ethernetActive},
				Netdevs: []netdevView{{Name: "sf88", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs2", "rdma_cm"},
			},
		},
	},
	"other vendors and classes": {
		build: func(h *Host) {
			h.Add(Adapter{
				Name: "irdma0", PCI: "0000:01:00.0", ID: "8086:159b", Driver: "ice",
				Ports: RoCE("e0"), NoUmad: true,
			})
			h.Add(Adapter{
				Name: "bnxt_re0", PCI: "0000:02:00.0", ID: "14e4:1750", Driver: "bnxt_en",
				Ports: RoCE("e1"), NoUmad: true,
			})
			h.Add(Adapter{Name: "rdmap79s0", PCI: "0000:4f:00.0", ID: "1d0f:efa0", Driver: "efa", NoUmad: true,
				Ports: []Port{{Layer: "Unknown"}}})
			h.Add(Adapter{
				Name: "erdma_0", PCI: "0000:00:06.0", ID: "1ded:107f", Driver: "erdma",
				Ports: RoCE(""), NoUmad: true,
			})
			h.Write(h.Dir("erdma_0")+"/../../modalias", "pci:v00001DEDd0000107Fsv00001DEDsd00000000bc00scFFi00")
		},
		want: []deviceView{
			{
				Name: "bnxt_re0", Kind: rdma.PF, Key: "0000:02:00.0", ID: "14e4:1750", Driver: "bnxt_en",
				Ports:   []portView{ethernetActive},
				Netdevs: []netdevView{{Name: "e1", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs1", "rdma_cm"},
			},
			{
				Name: "erdma_0", Kind: rdma.PF, Key: "0000:00:06.0", ID: "1ded:107f", Driver: "erdma",
				Ports: []portView{ethernetActive},
				Files: []string{"uverbs3", "rdma_cm"},
			},
			{
				Name: "irdma0", Kind: rdma.PF, Key: "0000:01:00.0", ID: "8086:159b", Driver: "ice",
				Ports:   []portView{ethernetActive},
				Netdevs: []netdevView{{Name: "e0", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs0", "rdma_cm"},
			},
			{
				Name: "rdmap79s0", Kind: rdma.PF, Key: "0000:4f:00.0", ID: "1d0f:efa0", Driver: "efa",
				Ports: []portView{noLayerActive},
				Files: []string{"uverbs2", "rdma_cm"},
			},
		},
	},
	"Soft-RoCE and siw on one netdev": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "rxe0", Ports: RoCE("eth0"), NoUmad: true})
			h.Add(Adapter{Name: "siw0", Ports: RoCE("eth0"), NoUmad: true})
			h.Delete(h.Dir("siw0") + "/parent")
			h.Write(h.Dir("siw0")+"/ports/1/gid_attrs/ndevs/0", "eth0")
		},
		want: []deviceView{
			{
				Name: "rxe0", Kind: rdma.Software, Key: "rxe-eth0", NUMANode: -1,
				Ports:   []portView{ethernetActive},
				Netdevs: []netdevView{{Name: "eth0", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs0", "rdma_cm"},
			},
			{
				Name: "siw0", Kind: rdma.Software, Key: "sw-eth0", NUMANode: -1,
				Ports:   []portView{ethernetActive},
				Netdevs: []netdevView{{Name: "eth0", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs1", "rdma_cm"},
			},
		},
	},
	"a netdev whose name no ID can hold, and no readable port": {
		build: func(h *Host) {
			h.Add(Adapter{Name: "rxe0", Ports: RoCE("a=b"), NoUmad: true})
			h.Delete(h.Dir("rxe0") + "/ports/1")
			h.Mkdir(h.Dir("rxe0") + "/ports/x")
		},
		want: []deviceView{{
			Name: "rxe0", Kind: rdma.Software, Key: "dev-c5ea4cf0", NUMANode: -1,
			Ports:   []portView{ethernetUnknown},
			Netdevs: []netdevView{{Name: "a=b", Role: rdma.Own, Port: 1}},
			Files:   []string{"uverbs0", "rdma_cm"},
		}},
	},
	"litter, gaps and unreadable files": {
		build: func(h *Host) {
			h.Add(GPUNode(3)...)
			h.Remove("mlx5_0")
			h.Link("/sys/class/infiniband/dangling", "/sys/devices/gone")
			h.Write("/sys/class/infiniband/plain", "")
			h.Mkdir("/dev/infiniband/by-ibdev")
			h.Delete("/dev/infiniband/umad2")
			for _, file := range []string{"/ports/1/state", "/ports/1/link_layer", "/../../modalias", "/../../numa_node"} {
				h.Break(h.Dir("mlx5_1") + file)
			}
		},
		isFaulty: true,
		want: []deviceView{
			{
				Name: "mlx5_1", Kind: rdma.PF, Key: "0000:14:00.0", ID: "15b3:1021", Driver: "mlx5_core", NUMANode: -1,
				Ports:   []portView{ibUnknown},
				Netdevs: []netdevView{{Name: "ib1", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs1", "issm1", "umad1", "rdma_cm"},
			},
			{
				Name: "mlx5_2", Kind: rdma.PF, Key: "0000:1b:00.0", ID: "15b3:1021", Driver: "mlx5_core", NUMANode: 1,
				Ports:   []portView{ibActive},
				Netdevs: []netdevView{{Name: "ib2", Role: rdma.Own, Port: 1}},
				Files:   []string{"uverbs2", "issm2", "rdma_cm"},
			},
		},
	},
}
