package inventory

import "github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"

// pf and pf2 are the two functions of one card.
const pf, pf2 = "0000:3b:00.0", "0000:3b:00.1"

// devicesOfShapes has what a scan finds on each of the simulated kinds of host.
var devicesOfShapes = map[string][]deviceView{
	"no RDMA modules": nil,
	"GPU node with an uncabled port": {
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
	"VM with a passed-through VF and no netdev": {{
		Name: "mlx5_ib0", Kind: rdma.PF, Key: "0101:00:00.0", ID: "15b3:101e", Driver: "mlx5_core", NUMANode: -1,
		Ports: []portView{ibActive},
		Files: []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
	}},
	"hardware LAG with a VLAN": {{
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
	"software bond": {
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
	"IPoIB children": {{
		Name: "mlx5_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
		Ports: []portView{ibActive},
		Netdevs: []netdevView{
			{Name: "ib0", Role: rdma.Own, Port: 1},
			{Name: "a.8001", Role: rdma.Upper, Port: 1},
			{Name: "ib0.8002", Role: rdma.Upper, Port: 1},
		},
		Files: []string{"uverbs0", "issm0", "umad0", "rdma_cm"},
	}},
	"ConnectX-3 with two link layers": {{
		Name: "mlx4_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1003", Driver: "mlx4_core",
		Ports: []portView{ibInit, ethernetActive},
		Netdevs: []netdevView{
			{Name: "enp3s0d1", Role: rdma.Own, Port: 2},
			{Name: "ibp3s0", Role: rdma.Own, Port: 1},
		},
		Files: []string{"uverbs0", "issm0", "issm1", "umad0", "umad1", "rdma_cm"},
	}},
	"ConnectX-8 with its SMI sub-device": {{
		Name: "mlx5_0", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1023", Driver: "mlx5_core",
		Ports:   []portView{ibActive},
		Netdevs: []netdevView{{Name: "ib0", Role: rdma.Own, Port: 1}},
		Files: []string{
			"uverbs0", "issm0", "umad0", "issm1", "issm2", "issm3", "issm4",
			"umad1", "umad2", "umad3", "umad4", "rdma_cm",
		},
	}},
	"a sub-device that only netlink can tell, and an adapter whose uverbs file is late": {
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
	"NVSwitch bridges, of which one has the mark": {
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
	"four planes, with netlink's map": {{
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
	"a map that names no listed port": {{
		Name: "r", Kind: rdma.PF, Key: "0000:3b:00.0", ID: "15b3:1021", Driver: "mlx5_core",
		Ports: []portView{ethernetActive},
		Netdevs: []netdevView{
			{Name: "p0", Role: rdma.Own, Port: 3},
			{Name: "rep0", Role: rdma.Representor, Port: 0},
			{Name: "rep1", Role: rdma.Representor, Port: 0},
		},
		Files: []string{"uverbs0", "rdma_cm"},
	}},
	"two physical ports on one function, without a map": {{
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
	"four planes, without a map": {{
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
	"switchdev with a VF in a pod and an SF": {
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
	"other vendors and classes": {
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
	"Soft-RoCE and siw on one netdev": {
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
	"a netdev whose name no ID can hold, and no readable port": {{
		Name: "rxe0", Kind: rdma.Software, Key: "dev-c5ea4cf0", NUMANode: -1,
		Ports:   []portView{ethernetUnknown},
		Netdevs: []netdevView{{Name: "a=b", Role: rdma.Own, Port: 1}},
		Files:   []string{"uverbs0", "rdma_cm"},
	}},
	"litter, gaps and unreadable files": {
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
}
