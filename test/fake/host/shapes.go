package host

// The two functions of one card.
const firstFunction, secondFunction = "0000:3b:00.0", "0000:3b:00.1"

// A Shape is a kind of host.
type Shape struct {
	Build func(h *Host)
	// IsFaulty tells that a pool may rightly report a problem on this host.
	IsFaulty bool
}

// Shapes are the kinds of host on which scans, snapshots and the blame for problems are tested.
var Shapes = map[string]Shape{
	"no RDMA modules": {
		Build: func(h *Host) {
			h.Add(Adapter{PCI: firstFunction, Ports: RoCE("eno1")})
		},
		IsFaulty: true,
	},
	"GPU node with an uncabled port": {
		Build: func(h *Host) {
			h.Add(GPUNode(2)...)
			h.SetState("mlx5_1", 1, Down)
		},
	},
	"VM with a passed-through VF and no netdev": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_ib0", PCI: "0101:00:00.0", ID: "15b3:101e", NUMANode: -1})
		},
	},
	"hardware LAG with a VLAN": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_bond_0", PCI: firstFunction, Ports: RoCE("p0"), NoUmad: true})
			h.Add(Adapter{PCI: secondFunction, Ports: RoCE("p1")})
			h.Bond("bond0", "p0", "p1")
			h.Stack("bond0.100", "bond0")
		},
	},
	"software bond": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_0", PCI: firstFunction, Ports: RoCE("p0"), NoUmad: true})
			h.Add(Adapter{Name: "mlx5_1", PCI: secondFunction, Ports: RoCE("p1"), NoUmad: true})
			h.Bond("bond0", "p0", "p1")
		},
	},
	"IPoIB children": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "mlx5_0", PCI: firstFunction, Ports: IB("ib0")})
			h.Child("a.8001", "ib0", false)
			h.Child("ib0.8002", "ib0", true)
		},
	},
	"ConnectX-3 with two link layers": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "mlx4_0", PCI: firstFunction, ID: "15b3:1003", Driver: "mlx4_core", Ports: []Port{
				{Layer: InfiniBand, State: Init, Netdev: "ibp3s0"}, {Layer: Ethernet, Netdev: "enp3s0d1"},
			}})
		},
	},
	"ConnectX-8 with its SMI sub-device": {
		Build: func(h *Host) {
			h.Add(XDR(0, firstFunction)...)
		},
	},
	"a sub-device that only netlink can tell, and an adapter whose uverbs file is late": {
		Build: func(h *Host) {
			for _, name := range []string{"a", "late", "planes"} {
				h.Add(Adapter{Name: name, PCI: firstFunction, NoUverbs: name != "a", NoUmad: name != "planes"})
			}
			h.Write("/rdma-snapshot.json", `{"version": 1, "parents": {"planes": "a"}}`)
		},
	},
	"NVSwitch bridges, of which one has the mark": {
		Build: func(h *Host) {
			h.AddBridges()
			h.Remove("bridge1")
			h.Remove("bridge3")
			h.Add(GPUNode(1)...)
		},
	},
	"four planes, with netlink's map": {
		Build: func(h *Host) {
			h.SetPortNetdevs("r", h.AddPlanes("r", "0000:3b:00"))
		},
	},
	"a map that names no listed port": {
		Build: func(h *Host) {
			h.AddSwitchdev("r", firstFunction, "p0")
			h.SetPortNetdevs("r", map[int]string{9: "p0"})
		},
	},
	"two physical ports on one function, without a map": {
		Build: func(h *Host) {
			h.AddSwitchdev("r", firstFunction, "p0")
			h.Representor("p1", "p0", "p1")
		},
	},
	"four planes, without a map": {
		Build: func(h *Host) {
			h.AddPlanes("r", "0000:3b:00")
		},
	},
	"switchdev with a VF in a pod and an SF": {
		Build: func(h *Host) {
			h.AddSwitchdev("mlx5_0", firstFunction, "p0")
			h.Add(Adapter{
				Name: "mlx5_2", PCI: "0000:3b:00.2", ID: "15b3:101e", PF: firstFunction,
				Ports: RoCE("vf0"), NoUmad: true,
			})
			h.Add(Adapter{Name: "mlx5_10", PCI: firstFunction, SF: 88, Ports: RoCE("sf88"), NoUmad: true})
			h.MoveIntoPod("vf0")
		},
	},
	"other vendors and classes": {
		Build: func(h *Host) {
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
	},
	"Soft-RoCE and siw on one netdev": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "rxe0", Ports: RoCE("eth0"), NoUmad: true})
			h.Add(Adapter{Name: "siw0", Ports: RoCE("eth0"), NoUmad: true})
			h.Delete(h.Dir("siw0") + "/parent")
			h.Write(h.Dir("siw0")+"/ports/1/gid_attrs/ndevs/0", "eth0")
		},
	},
	"a netdev whose name no ID can hold, and no readable port": {
		Build: func(h *Host) {
			h.Add(Adapter{Name: "rxe0", Ports: RoCE("a=b"), NoUmad: true})
			h.Delete(h.Dir("rxe0") + "/ports/1")
			h.Mkdir(h.Dir("rxe0") + "/ports/x")
		},
	},
	"litter, gaps and unreadable files": {
		Build: func(h *Host) {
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
		IsFaulty: true,
	},
}
