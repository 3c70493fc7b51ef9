package inventory_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	. "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host" //nolint:revive // The table of hosts reads better without the prefix.
)

const pf, pf2 = "0000:3b:00.0", "0000:3b:00.1"

// shapes gives, for each kind of host, a line for each device: see describe.
var shapes = map[string]struct {
	build func(h *Host)
	want  []string
}{
	"no RDMA modules": {func(h *Host) { h.Add(Adapter{PCI: pf, Ports: RoCE("eno1")}) }, nil},
	"GPU node with an uncabled port": {
		func(h *Host) { h.Add(GPUNode(2)...); h.SetState("mlx5_1", 1, Down) },
		[]string{
			"mlx5_0 pf 0000:13:00.0 15b3:1021 mlx5_core node0 | infiniband:ACTIVE | ib0 | uverbs0 issm0 umad0 rdma_cm",
			"mlx5_1 pf 0000:14:00.0 15b3:1021 mlx5_core node1 | infiniband:DOWN | ib1 | uverbs1 issm1 umad1 rdma_cm",
		},
	},
	"VM with a passed-through VF and no netdev": {
		func(h *Host) { h.Add(Adapter{Name: "mlx5_ib0", PCI: "0101:00:00.0", ID: "15b3:101e", NUMANode: -1}) },
		[]string{"mlx5_ib0 pf 0101:00:00.0 15b3:101e mlx5_core node-1 | infiniband:ACTIVE |  | uverbs0 issm0 umad0 rdma_cm"},
	},
	"hardware LAG with a VLAN": {
		func(h *Host) {
			h.Add(Adapter{Name: "mlx5_bond_0", PCI: pf, Ports: RoCE("p0"), NoUmad: true}, Adapter{PCI: pf2, Ports: RoCE("p1")})
			h.Bond("bond0", "p0", "p1")
			h.Stack("bond0.100", "bond0")
		},
		[]string{"mlx5_bond_0 pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | ether:ACTIVE | p0 p1 upper:bond0 upper:bond0.100 | uverbs0 rdma_cm"},
	},
	"software bond": {
		func(h *Host) {
			h.Add(Adapter{Name: "mlx5_0", PCI: pf, Ports: RoCE("p0"), NoUmad: true}, Adapter{Name: "mlx5_1", PCI: pf2, Ports: RoCE("p1"), NoUmad: true})
			h.Bond("bond0", "p0", "p1")
		},
		[]string{
			"mlx5_0 pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | ether:ACTIVE | p0 upper:bond0 | uverbs0 rdma_cm",
			"mlx5_1 pf 0000:3b:00.1 15b3:1021 mlx5_core node0 | ether:ACTIVE | p1 upper:bond0 | uverbs1 rdma_cm",
		},
	},
	"IPoIB children": {
		func(h *Host) {
			h.Add(Adapter{Name: "mlx5_0", PCI: pf, Ports: IB("ib0")})
			h.Child("a.8001", "ib0", false)
			h.Child("ib0.8002", "ib0", true)
		},
		[]string{"mlx5_0 pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | infiniband:ACTIVE | ib0 upper:a.8001 upper:ib0.8002 | uverbs0 issm0 umad0 rdma_cm"},
	},
	"ConnectX-3 with two link layers": {
		func(h *Host) {
			h.Add(Adapter{Name: "mlx4_0", PCI: pf, ID: "15b3:1003", Driver: "mlx4_core", Ports: []Port{
				{Layer: InfiniBand, State: Init, Netdev: "ibp3s0"}, {Layer: Ethernet, Netdev: "enp3s0d1"},
			}})
		},
		[]string{"mlx4_0 pf 0000:3b:00.0 15b3:1003 mlx4_core node0 | infiniband:INIT ether:ACTIVE | enp3s0d1@2 ibp3s0 | uverbs0 issm0 issm1 umad0 umad1 rdma_cm"},
	},
	"ConnectX-8 with its SMI sub-device": {
		func(h *Host) { h.Add(XDR(0, pf)...) },
		[]string{"mlx5_0 pf 0000:3b:00.0 15b3:1023 mlx5_core node0 | infiniband:ACTIVE | ib0 | " +
			"uverbs0 issm0 umad0 issm1 issm2 issm3 issm4 umad1 umad2 umad3 umad4 rdma_cm"},
	},
	"a sub-device that only netlink can tell, and an adapter whose uverbs file is late": {
		func(h *Host) {
			for _, name := range []string{"a", "late", "planes"} {
				h.Add(Adapter{Name: name, PCI: pf, NoUverbs: name != "a", NoUmad: name != "planes"})
			}
			h.Write("/rdma-snapshot.json", `{"version": 1, "parents": {"planes": "a"}}`)
		},
		[]string{
			"a pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | infiniband:ACTIVE |  | uverbs0 issm0 umad0 rdma_cm",
			"late pf dev-727706d6 15b3:1021 mlx5_core node0 | infiniband:ACTIVE |  | rdma_cm",
		},
	},
	"NVSwitch bridges, of which one has the mark": {
		func(h *Host) { h.AddBridges(); h.Remove("bridge1"); h.Remove("bridge3"); h.Add(GPUNode(1)...) },
		[]string{
			"bridge0 management 0000:05:00.0 15b3:1021 mlx5_core node0 | infiniband:ACTIVE |  | uverbs0 issm0 umad0 rdma_cm",
			"bridge2 management 0000:05:00.2 15b3:1021 mlx5_core node0 | infiniband:ACTIVE |  | uverbs2 issm2 umad2 rdma_cm",
			"mlx5_0 pf 0000:13:00.0 15b3:1021 mlx5_core node0 | infiniband:ACTIVE | ib0 | uverbs4 issm4 umad4 rdma_cm",
		},
	},
	"four planes, with netlink's map": {
		func(h *Host) { h.SetPortNetdevs("r", h.AddPlanes("r", "0000:3b:00")) },
		[]string{"r pf 0000:3b:00.0 15b3:1023 mlx5_core node0 | ether:ACTIVE ether:ACTIVE ether:ACTIVE ether:ACTIVE | " +
			"rp0@3 representor:rp0r0@0 representor:rp0r1@0 rp1@6 rp2@9 rp3@12 | uverbs0 rdma_cm"},
	},
	"a map that names no listed port": {
		func(h *Host) { h.AddSwitchdev("r", pf, "up0"); h.SetPortNetdevs("r", map[int]string{9: "up0"}) },
		[]string{"r pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | ether:ACTIVE | up0@3 representor:rep0@0 representor:rep1@0 | uverbs0 rdma_cm"},
	},
	"two uplinks on one function, without a map": {
		func(h *Host) { h.AddSwitchdev("r", pf, "up0"); h.Representor("up1", "up0", "p1") },
		[]string{"r pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | ether:DOWN ether:DOWN ether:ACTIVE | up0@0 up1@0 representor:rep0@0 representor:rep1@0 | uverbs0 rdma_cm"},
	},
	"four planes, without a map": {
		func(h *Host) { h.AddPlanes("r", "0000:3b:00") },
		[]string{"r pf 0000:3b:00.0 15b3:1023 mlx5_core node0 | " + strings.Repeat("ether:DOWN ether:DOWN ether:ACTIVE ", 4) +
			"| rp0@0 representor:rp0r0@0 representor:rp0r1@0 rp1@0 rp2@0 rp3@0 | uverbs0 rdma_cm"},
	},
	"switchdev with a VF in a pod and an SF": {
		func(h *Host) {
			h.AddSwitchdev("mlx5_0", pf, "up0")
			h.Add(Adapter{Name: "mlx5_2", PCI: "0000:3b:00.2", ID: "15b3:101e", PF: pf, Ports: RoCE("vf0"), NoUmad: true},
				Adapter{Name: "mlx5_10", PCI: pf, SF: 88, Ports: RoCE("sf88"), NoUmad: true})
			h.MoveIntoPod("vf0")
		},
		[]string{
			"mlx5_0 pf 0000:3b:00.0 15b3:1021 mlx5_core node0 | ether:ACTIVE | up0@3 representor:rep0@0 representor:rep1@0 | uverbs0 rdma_cm",
			"mlx5_2 vf 0000:3b:00.2 15b3:101e mlx5_core node0 up0 | ether:ACTIVE |  | uverbs1 rdma_cm",
			"mlx5_10 sf 0000:3b:00.0-sf88 15b3:1021 mlx5_core node0 up0 | ether:ACTIVE | sf88 | uverbs2 rdma_cm",
		},
	},
	"other vendors and classes": {
		func(h *Host) {
			h.Add(Adapter{Name: "irdma0", PCI: "0000:01:00.0", ID: "8086:159b", Driver: "ice", Ports: RoCE("e0"), NoUmad: true},
				Adapter{Name: "bnxt_re0", PCI: "0000:02:00.0", ID: "14e4:1750", Driver: "bnxt_en", Ports: RoCE("e1"), NoUmad: true},
				Adapter{Name: "rdmap79s0", PCI: "0000:4f:00.0", ID: "1d0f:efa0", Driver: "efa", Ports: []Port{{Layer: "Unknown"}}, NoUmad: true},
				Adapter{Name: "erdma_0", PCI: "0000:00:06.0", ID: "1ded:107f", Driver: "erdma", Ports: RoCE(""), NoUmad: true})
			h.Write(h.Dir("erdma_0")+"/../../modalias", "pci:v00001DEDd0000107Fsv00001DEDsd00000000bc00scFFi00")
		},
		[]string{
			"bnxt_re0 pf 0000:02:00.0 14e4:1750 bnxt_en node0 | ether:ACTIVE | e1 | uverbs1 rdma_cm",
			"erdma_0 pf 0000:00:06.0 1ded:107f erdma node0 | ether:ACTIVE |  | uverbs3 rdma_cm",
			"irdma0 pf 0000:01:00.0 8086:159b ice node0 | ether:ACTIVE | e0 | uverbs0 rdma_cm",
			"rdmap79s0 pf 0000:4f:00.0 1d0f:efa0 efa node0 | :ACTIVE |  | uverbs2 rdma_cm",
		},
	},
	"Soft-RoCE and siw on one netdev": {
		func(h *Host) {
			h.Add(Adapter{Name: "rxe0", Ports: RoCE("eth0"), NoUmad: true}, Adapter{Name: "siw0", Ports: RoCE("eth0"), NoUmad: true})
			h.Delete(h.Dir("siw0") + "/parent")
			h.Write(h.Dir("siw0")+"/ports/1/gid_attrs/ndevs/0", "eth0")
		},
		[]string{
			"rxe0 software rxe-eth0 :  node-1 | ether:ACTIVE | eth0 | uverbs0 rdma_cm",
			"siw0 software sw-eth0 :  node-1 | ether:ACTIVE | eth0 | uverbs1 rdma_cm",
		},
	},
	"a netdev whose name no ID can hold, and no readable port": {
		func(h *Host) {
			h.Add(Adapter{Name: "rxe0", Ports: RoCE("a=b"), NoUmad: true})
			h.Delete(h.Dir("rxe0") + "/ports/1")
			h.Mkdir(h.Dir("rxe0") + "/ports/x")
		},
		[]string{"rxe0 software dev-c5ea4cf0 :  node-1 | ether:UNKNOWN | a=b | uverbs0 rdma_cm"},
	},
	"litter, gaps and unreadable files": {
		func(h *Host) {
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
		[]string{
			"mlx5_1 pf 0000:14:00.0 15b3:1021 mlx5_core node-1 | infiniband:UNKNOWN | ib1 | uverbs1 issm1 umad1 rdma_cm",
			"mlx5_2 pf 0000:1b:00.0 15b3:1021 mlx5_core node1 | infiniband:ACTIVE | ib2 | uverbs2 issm2 rdma_cm",
		},
	},
}

// describe gives identity | ports | netdevs | files.
func describe(d rdma.Device) string {
	var ports, netdevs, files []string
	for _, p := range d.Ports {
		ports = append(ports, fmt.Sprintf("%s:%s", p.LinkLayer, p.State))
	}
	for _, n := range d.Netdevs {
		netdevs = append(netdevs, strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%s:%s@%d", n.Role, n.Name, n.Port), "own:"), "@1"))
	}
	for _, f := range d.Files {
		files = append(files, strings.TrimPrefix(f.Path, "/dev/infiniband/"))
	}
	identity := fmt.Sprintf("%s %s %s %s:%s %s node%d", d.Name, d.Kind, d.Key, d.PCI.Vendor, d.PCI.DeviceID, d.PCI.Driver, d.NUMANode)
	var columns []string
	for _, column := range [][]string{append([]string{identity}, d.PFNames...), ports, netdevs, files} {
		columns = append(columns, strings.Join(column, " "))
	}
	return strings.Join(columns, " | ")
}

func scan(t *testing.T, root string) rdma.Host {
	t.Helper()
	host, err := inventory.Scan(root, nil)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func TestEachKindOfHostGivesItsDevices(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			h := New(t.TempDir())
			shape.build(h)
			var got []string
			for _, d := range scan(t, h.Root).Devices {
				got = append(got, describe(d))
			}
			if diff := cmp.Diff(shape.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSnapshotOfEachKindOfHostScansTheSame(t *testing.T) {
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			h := New(t.TempDir())
			shape.build(h)
			facts, _ := os.ReadFile(h.Path("/rdma-snapshot.json"))
			h.Write("/rdma-snapshot.json", strings.TrimSuffix(string(facts), "}\n")+`, "exclusive": true, "altNames": {"ib0": ["ibp19s0"]}, "defaultRoutes": [{"netdev": "eno1"}]}`)
			h.Write(path.Join("/sys", h.Dir("mlx5_0"), "unread"), "")
			var archive bytes.Buffer
			want, err := inventory.Archive(&archive, h.Root)
			if err != nil {
				t.Fatal(err)
			}
			if bytes.Contains(archive.Bytes(), []byte("unread")) || bytes.Contains(archive.Bytes(), []byte(h.Root)) || bytes.Contains(archive.Bytes(), []byte(Serial)) {
				t.Error("the archive has more than discovery reads")
			}
			untar := exec.CommandContext(t.Context(), "tar", "-x")
			untar.Stdin, untar.Dir = &archive, t.TempDir()
			if output, err := untar.CombinedOutput(); err != nil {
				t.Fatalf("tar: %v: %s", err, output)
			}
			if diff := cmp.Diff(want, scan(t, untar.Dir)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestSnapshotOfAnotherVersionIsRefused(t *testing.T) {
	h := New(t.TempDir())
	h.Add(GPUNode(1)...)
	h.Write("/rdma-snapshot.json", `{"version": 2}`)
	if _, err := inventory.Scan(h.Root, nil); err == nil || !strings.Contains(err.Error(), "version 1, not 2") {
		t.Errorf("got %v", err)
	}
}

func TestUnreadableClassFolderIsAnErrorAndNotAnEmptyHost(t *testing.T) {
	h := New(t.TempDir())
	h.Write("/sys/class/infiniband", "not a folder")
	if host, err := inventory.Scan(h.Root, nil); err == nil {
		t.Errorf("got %v and no error", host)
	}
}

func TestKeySurvivesRenameAndRenumbering(t *testing.T) {
	h := New(t.TempDir())
	h.Add(GPUNode(1)...)
	before := scan(t, h.Root).Devices[0]
	h.Remove("mlx5_0")
	h.Add(GPUNode(1)...)
	h.Rename("mlx5_0", "ibp19s0")
	if after := scan(t, h.Root).Devices[0]; after.Key != before.Key || after.Files[0].Path != "/dev/infiniband/uverbs1" {
		t.Errorf("before: %s\nafter: %s", describe(before), describe(after))
	}
}

func TestLinkOfTheSameNameElsewhereIsLeftAlone(t *testing.T) {
	h := New(t.TempDir())
	h.UseNetlink()
	h.Add(Adapter{Name: "mlx5_0", PCI: pf, Ports: RoCE("lo")})
	h.Write(h.NetdevDir("lo")+"/ifindex", "1") // only the address tells it from the real lo
	netdev := scan(t, h.Root).Devices[0].Netdevs[0]
	if inventory.IsLive(netdev) {
		t.Error("the simulated lo was taken for the real one")
	}
	h.Write(h.NetdevDir("lo")+"/address", "00:00:00:00:00:00")
	if !inventory.IsLive(scan(t, h.Root).Devices[0].Netdevs[0]) {
		t.Error("the real lo was not recognised")
	}
}

func TestKeysOfTwoDevicesOnOneFunctionDoNotMove(t *testing.T) {
	h := New(t.TempDir())
	h.Add(Adapter{Name: "a", PCI: pf}, Adapter{Name: "b", PCI: pf})
	both := scan(t, h.Root)
	h.Remove("a")
	after, err := inventory.Scan(h.Root, both.Keys)
	if err != nil || both.Devices[0].Key != pf || after.Devices[0].Key != both.Devices[1].Key {
		t.Errorf("the keys were %v, and b now has %s: %v", both.Keys, after.Devices[0].Key, err)
	}
}

func TestNICWithoutRDMAAndRawEthernetPortAreSeen(t *testing.T) {
	h := New(t.TempDir())
	h.Add(Adapter{PCI: "0000:41:00.0", Driver: "bnxt_en", Ports: RoCE("ens1")},
		Adapter{Name: "raw", PCI: pf, Ports: RoCE("e0")}, Adapter{Name: "roce", PCI: pf2, Ports: RoCE("e1")})
	h.Bond("bond0", "ens1")
	h.Mkdir(h.Dir("raw") + "/ports/1/gids")
	h.Write(h.Dir("roce")+"/ports/1/gids/0", "fe80::1")
	host := scan(t, h.Root)
	got := fmt.Sprint(host.PlainNICs, host.Devices[0].Ports[0].RawEthernet, host.Devices[1].Ports[0].RawEthernet)
	if want := "[{[ens1 bond0] bnxt_en}] true false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestScanOutlastsAnyStuckFileOfADevice(t *testing.T) {
	for _, file := range []string{"/ports/1/state", "/ports/1/rate", "/ports/1/link_layer", "/../../vpd", "/../../net/ib0/address"} {
		t.Run(path.Base(file), func(t *testing.T) {
			t.Parallel()
			h := New(t.TempDir())
			h.Add(GPUNode(2)...)
			defer h.Hang(path.Clean(h.Dir("mlx5_0") + file))()
			devices := scan(t, h.Root).Devices
			if stuck := devices[0]; !stuck.Unanswered || stuck.Key != "0000:13:00.0" || devices[1].Ports[0].State != rdma.Active {
				t.Errorf("got %+v", devices)
			}
		})
	}
}

// A false alarm takes capacity from sound nodes, and can drain them.
func TestNoShapeOfHostRaisesAnAlarm(t *testing.T) {
	var pools []string
	for i, selectors := range []string{`"vendors": ["15b3", "8086", "14e4"]`, `"linkTypes": "ib"`, `"linkTypes": "roce"`, `"deviceIDs": "1021"`} {
		pools = append(pools, fmt.Sprintf(`{"resourceName": "p%d", "rdmaHcaMax": 1, "selectors": {%s}}`, i, selectors))
	}
	c, _ := config.Parse("test", []byte(`{"configList": [`+strings.Join(pools, ",")+"]}"))
	for name, shape := range shapes {
		h := New(t.TempDir())
		shape.build(h)
		h.Add(Adapter{PCI: "0000:f0:00.0", ID: "8086:1521", Driver: "igb", Ports: RoCE("mgmt")}, Adapter{PCI: "0000:f1:00.0", Driver: "vfio-pci"})
		host, err := inventory.Scan(h.Root, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range pool.Settle(pool.Input{Config: c, Host: host, APIs: map[config.API]string{config.DevicePlugin: ""}}, time.Now()).Pools {
			alarms := slices.DeleteFunc(p.Troubles, func(t pool.Trouble) bool { return t.Cause == pool.Down || t.Cause == pool.Withheld })
			if isSound := name != "no RDMA modules" && !strings.HasPrefix(name, "litter"); isSound && len(alarms)+len(p.Notices) > 0 {
				t.Errorf("%s: %s has %v %v", name, p.Config.Name, alarms, p.Notices)
			}
		}
	}
}

func TestASnapshotKeepsWhatShowsADegradedNode(t *testing.T) {
	h := New(t.TempDir())
	h.Add(Adapter{Name: "mlx5_bond_0", PCI: pf, Ports: RoCE("p0")}, Adapter{PCI: pf2, Ports: RoCE("p1")},
		Adapter{PCI: "0000:69:00.0"}, Adapter{Name: "hlib_0", PCI: "0000:b0:00.0"})
	h.Write("/sys/devices/pci0000:b0/0000:b0:00.0/class", "0x120000")
	h.Bond("bond0", "p0", "p1")
	h.SetBondLink("p1", "down")
	h.SetPCIe("mlx5_bond_0", "8.0 GT/s PCIe", 8)

	var archive bytes.Buffer
	_, err := inventory.Archive(&archive, h.Root)
	root := t.TempDir()
	unpack := exec.CommandContext(t.Context(), "tar", "-xC", root)
	unpack.Stdin = &archive
	if err = errors.Join(err, unpack.Run()); err != nil {
		t.Fatal(err)
	}
	host, err := inventory.Scan(root, nil)
	if err != nil || len(host.BareCards) != 1 {
		t.Fatal(host, err)
	}
	d := host.Devices[1]
	got := fmt.Sprintf("%s %s %s %v", host.BareCards[0].PCI.Address, host.Devices[0].Kind, d.PCIe, d.BondLinks(d.Ports[0])[1].Bond)
	if want := "0000:69:00.0 accelerator PCIe x8 of x16 at 8 of 32 GT/s {bond0 true true}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
