package check

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// A fixture is a pod on a simulated host. It starts with one granted RoCE adapter, on which it has a GID.
type fixture struct {
	*fakehost.Host
	Pod
	Demands
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Host: fakehost.New(t.TempDir())}
	f.Pod = Pod{
		Root: f.Host.Root, Open: openAndClose, MayLockMemory: true, Interfaces: map[string]Interface{},
		Env: map[string]string{"RDMA_DEVICES_RDMA_A": "mlx5_0", "HOME": "/home", "PATH": "/bin:/opt/bin"},
	}
	f.rail(0, "10.0.0.2")
	f.Write("/usr/lib/x86_64-linux-gnu/libibverbs.so.1", "")
	f.Write("/usr/lib/x86_64-linux-gnu/libibverbs/libmlx5-rdmav34.so", "")
	return f
}

// rail adds the RoCE adapter mlx5_N. The node's address is at the indexes 2 and 3, and another pod's at 4
// and 5. The pod's interface netN has the addresses that follow, and "" is an empty place.
func (f *fixture) rail(n int, addresses ...string) {
	name, own := fmt.Sprint("mlx5_", n), fmt.Sprint("net", n)
	if f.Host.Dir(name) != "" {
		f.Remove(name)
	}
	f.Add(fakehost.Adapter{Name: name, PCI: fmt.Sprintf("0000:%02x:00.0", n+1), Ports: fakehost.RoCE("")})
	f.SetGID(name, 0, "fe80::1", "eth")
	f.SetGID(name, 2, fmt.Sprintf("10.0.%d.1", n), "eth")
	f.SetGID(name, 4, fmt.Sprintf("10.0.%d.99", n), own)
	i := Interface{MTU: 9000}
	for place, address := range addresses {
		if address != "" {
			f.SetGID(name, 6+2*place, address, own)
			i.Addresses = append(i.Addresses, netip.MustParseAddr(address))
		}
	}
	f.Interfaces[own] = i
}

func (f *fixture) infiniBand(numbers ...int) {
	for _, n := range numbers {
		f.Add(fakehost.Adapter{Name: fmt.Sprint("mlx5_", n), PCI: fmt.Sprintf("0000:%02x:00.0", n+1)})
	}
}

func (f *fixture) set(assignments ...string) { maps.Copy(f.Env, variablesOf(assignments)) }

// program puts a script that prints a text into the image.
func (f *fixture) program(name, output string) {
	f.Write("/opt/bin/"+name, "#!/bin/sh\necho '"+output+"'")
	if err := os.Chmod(f.Path("/opt/bin/"+name), 0o755); err != nil {
		panic(err)
	}
}

// A scenario gives the variables that are set, the worst level, and a part of a finding of that level.
type scenario struct {
	change    func(*fixture)
	variables string
	worst     Level
	text      string
}

func run(t *testing.T, presets []string, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Presets = presets
			s.change(f)
			result, err := Examine(f.Pod, f.Demands)
			var variables []string
			for _, name := range slices.Sorted(maps.Keys(result.Variables)) {
				variables = append(variables, name+"="+result.Variables[name])
			}
			order := []Level{OK, Note, Warning, Failure}
			worse := func(f Finding) bool { return slices.Index(order, f.Level) > max(1, slices.Index(order, s.worst)) }
			says := func(f Finding) bool { return f.Level == s.worst && strings.Contains(f.Text, s.text) }
			if got := strings.Join(variables, " "); got != s.variables {
				t.Errorf("it sets %q, want %q", got, s.variables)
			}
			if err != nil || slices.ContainsFunc(result.Findings, worse) || !slices.ContainsFunc(result.Findings, says) || result.Passed != (s.worst != Failure) {
				t.Errorf("got %q, %v, want %s and %q", result.Findings, err, s.worst, s.text)
			}
		})
	}
}

func TestEachFindingNamesItsFix(t *testing.T) {
	withInfiniBand := func(f *fixture) { f.infiniBand(1, 2); f.set("RDMA_DEVICES_RDMA_A=mlx5_1,mlx5_2"); f.Remove("mlx5_0") }
	twoRails := func(f *fixture) { f.rail(1, "10.0.1.2"); f.set("RDMA_DEVICES_RDMA_A=mlx5_0,mlx5_1") }
	const devinfo = "hca_id: mlx5_0\n\tport: 1\n\t\tactive_mtu: 1024 (3)"
	run(t, nil, map[string]scenario{
		"good":            {func(*fixture) {}, "", OK, "GID index 7: 10.0.0.2 on net0, RoCE v2"},
		"no request":      {func(f *fixture) { f.Delete("/dev/infiniband"); clear(f.Env) }, "", Failure, "resources.limits"},
		"no adapter":      {func(f *fixture) { f.Delete("/sys/class/infiniband") }, "", Failure, "netns shared"},
		"only a mount":    {func(f *fixture) { f.Open = func(string) error { return syscall.EPERM } }, "", Failure, "no granted device opens"},
		"port in INIT":    {func(f *fixture) { f.SetState("mlx5_0", 1, fakehost.Init) }, "", Failure, "no port works: mlx5_0 port 1"},
		"only a veth":     {func(f *fixture) { f.Interfaces = nil }, "", Warning, "the node's GID index 3: 10.0.0.1 on eth, RoCE v2, but rdma_cm will not work"},
		"no GID is shown": {func(f *fixture) { f.Delete(f.Host.Dir("mlx5_0") + "/ports/1/gids") }, "", Failure, "no port works"},
		"link-local":      {func(f *fixture) { f.rail(0, "fe80::2") }, "", Warning, "give net0 an IP address"},
		"iWARP":           {func(f *fixture) { f.Write(f.Host.Dir("mlx5_0")+"/node_type", "4: RNIC") }, "", Failure, "no port works"},
		"no rdma_cm":      {func(f *fixture) { f.Delete("/dev/infiniband/rdma_cm") }, "", Warning, "modprobe rdma_ucm"},
		"not granted":     {func(f *fixture) { f.infiniBand(1) }, "", Warning, "MOFED_ENABLED"},
		"renamed":         {func(f *fixture) { f.Rename("mlx5_0", "other") }, "", Note, "name mlx5_0, and this container's device files now lead to other"},
		"a short grant":   {func(f *fixture) { f.set("RDMA_REQUESTED_RDMA_A=2") }, "", Failure, "asked for 2 adapters, and RDMA_DEVICES_RDMA_A has only mlx5_0"},
		"64 KiB":          {func(f *fixture) { f.MayLockMemory, f.LockedMemory = false, 64<<10 }, "", Failure, `give the pool "memlock"`},
		"memlock": {func(f *fixture) {
			f.MayLockMemory, f.LockedMemory = false, 1<<30
			f.set("RDMA_HOOK_RDMA_A=1073741824", "RDMA_CDI_HOOK=1")
		}, "", OK, "1024 MiB"},
		"an ignored hook": {func(f *fixture) { f.set("RDMA_HOOK_RDMA_A=0") }, "", Warning, "has ignored its hook"},
		"64 MiB":          {func(f *fixture) { f.MayLockMemory, f.LockedMemory = false, 64<<20 }, "", Warning, "64 MiB"},
		"no IPoIB":        {func(f *fixture) { withInfiniBand(f); f.Strict = true }, "", Note, "IPoIB"},
		"slow rail":       {func(f *fixture) { withInfiniBand(f); f.SetRate("mlx5_2", 1, 100) }, "", Warning, "mlx5_2 port 1 runs at 100 Gb/s"},
		"a dead rail":     {func(f *fixture) { withInfiniBand(f); f.SetState("mlx5_2", 1, fakehost.Down); f.LeastDevices = 2 }, "", Failure, "working devices: 1"},
		"limited P_Key": {
			func(f *fixture) { withInfiniBand(f); f.Write(f.Host.Dir("mlx5_1")+"/ports/1/pkeys/0", "0x7fff") }, "", Warning, "0x7fff, has limited membership",
		},
		"SHARP without umad": {
			func(f *fixture) {
				f.Write("/etc/nccl.conf", "NCCL_COLLNET_ENABLE=1")
				f.Delete("/dev/infiniband/umad0")
			}, "", Warning, "turns SHARP on",
		},
		"SHARP with umad": {func(f *fixture) { withInfiniBand(f); f.set("NCCL_COLLNET_ENABLE=1") }, "", OK, "rdma_cm opens"},
		"no libibverbs":   {func(f *fixture) { f.Delete("/usr") }, "", Note, "no libibverbs"},
		"no provider":     {func(f *fixture) { f.Delete("/usr/lib/x86_64-linux-gnu/libibverbs") }, "", Warning, "not its mlx5 provider"},
		"unfit provider":  {func(f *fixture) { f.program("ibv_devices", "mlx5_01") }, "", Warning, "does not fit this kernel"},
		"its own provider": {func(f *fixture) {
			f.Delete("/usr/lib/x86_64-linux-gnu/libibverbs")
			f.program("ibv_devices", " mlx5_0 0123")
		}, "", OK, "opens"},
		"a low MTU": {func(f *fixture) { f.program("ibv_devinfo", devinfo) }, "", Warning, "MTU of 1024, although net0 allows 4096"},
		"unequal MTUs": {
			func(f *fixture) {
				twoRails(f)
				f.Interfaces["net1"] = Interface{f.Interfaces["net1"].Addresses, 1500, false}
			},
			"", Warning, "mlx5_1 port 1 has an MTU of 1024, and mlx5_0 port 1 has 4096",
		},
		"no GPUDirect": {func(f *fixture) { f.Write("/dev/nvidiactl", "") }, "", Note, "load nvidia_peermem"},
		"peermem":      {func(f *fixture) { f.Write("/dev/nvidiactl", ""); f.Mkdir("/sys/module/nvidia_peermem") }, "", OK, "through nvidia_peermem"},
		"DMA-BUF": {
			func(f *fixture) {
				f.Write("/dev/nvidiactl", "")
				f.Write("/proc/driver/nvidia/version", "UNIX Open Kernel Module")
			}, "", OK, "through DMA-BUF",
		},
	})
}

func TestGIDIndex(t *testing.T) {
	const one, two = "NCCL_IB_HCA==mlx5_0:1", "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1"
	second := func(f *fixture, addresses ...string) { f.rail(1, addresses...); f.set("RDMA_DEVICES_RDMA_B=mlx5_1") }
	run(t, []string{"nccl"}, map[string]scenario{
		"IPv4 comes first":         {func(f *fixture) { f.rail(0, "169.254.0.2", "2001:db8::2", "10.0.0.2") }, "NCCL_IB_GID_INDEX=11 " + one, OK, ""},
		"then IPv6":                {func(f *fixture) { f.rail(0, "169.254.0.2", "2001:db8::2") }, "NCCL_IB_GID_INDEX=9 " + one, OK, ""},
		"the node's is the last":   {func(f *fixture) { f.rail(0); second(f) }, "NCCL_IB_GID_INDEX=3 " + two, Warning, "rdma_cm will not work"},
		"a rail without its own":   {func(f *fixture) { second(f) }, "NCCL_IB_GID_INDEX=7 " + one, Warning, "mlx5_1 port 1 is ACTIVE at 400 Gb/s, but has no GID of this pod"},
		"the rails differ":         {func(f *fixture) { second(f, "", "10.0.1.2") }, two, Warning, "no one GID index"},
		"a later index suits both": {func(f *fixture) { f.rail(0, "10.0.0.2", "10.1.0.2"); second(f, "", "10.0.1.2") }, "NCCL_IB_GID_INDEX=9 " + two, OK, ""},
		"the job's index":          {func(f *fixture) { f.set("NCCL_IB_GID_INDEX=7") }, one, OK, ""},
		"left to the library":      {func(f *fixture) { f.set("NCCL_IB_GID_INDEX=-1") }, one, OK, ""},
		"an empty index":           {func(f *fixture) { f.set("NCCL_IB_GID_INDEX=9") }, one, Warning, "picks no GID of mlx5_0 port 1"},
		"another pod's index":      {func(f *fixture) { f.set("NCCL_IB_GID_INDEX=5") }, one, Warning, "not this pod's"},
		"the job's subnet":         {func(f *fixture) { f.set("NCCL_IB_ADDR_RANGE=10.0.0.0/24") }, one, OK, ""},
		"a wrong subnet":           {func(f *fixture) { f.set("NCCL_IB_ADDR_RANGE=10.7.0.0/24") }, one, Warning, "picks no GID"},
		"a wrong family":           {func(f *fixture) { f.set("NCCL_IB_ADDR_FAMILY=AF_INET6") }, one, Warning, "not this pod's"},
		"the job's version":        {func(f *fixture) { f.set("NCCL_IB_ROCE_VERSION_NUM=1") }, one, OK, ""},
		"the job's file":           {func(f *fixture) { f.set("NCCL_CONF_FILE=my.conf"); f.Write("/my.conf", "NCCL_IB_GID_INDEX=9") }, one, Warning, "picks no GID"},
		"a comment in a file":      {func(f *fixture) { f.Write("/home/.nccl.conf", "# NCCL_IB_GID_INDEX=9") }, "NCCL_IB_GID_INDEX=7 " + one, OK, ""},
		"each library has its own": {
			func(f *fixture) {
				f.Presets = config.Presets()
				f.Write("/etc/ucx/ucx.conf", "UCX_IB_ROCE_SUBNETS=^10.7.0.0/16")
			},
			"MC_GID_INDEX=7 MC_TE_FILTERS=mlx5_0 NCCL_IB_GID_INDEX=7 " + one + " NVSHMEM_HCA_LIST=mlx5_0:1 NVSHMEM_IB_GID_INDEX=7 UCX_NET_DEVICES=mlx5_0:1,lo", OK, "",
		},
	})
}

func TestLists(t *testing.T) {
	const rails = "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1"
	// with gives the pod two rails and a storage adapter, all InfiniBand, and then more variables.
	with := func(variables ...string) func(*fixture) {
		return func(f *fixture) {
			f.Remove("mlx5_0")
			f.infiniBand(1, 2, 10)
			f.set("RDMA_DEVICES_RDMA_A=mlx5_1,mlx5_2", "RDMA_NCCL_LIST_RDMA_A==mlx5_1:1,mlx5_2:1,mlx5_3:1", "RDMA_DEVICES_RDMA_STORAGE=mlx5_10")
			f.set(variables...)
		}
	}
	dead := func(f *fixture) { f.SetState("mlx5_2", 1, fakehost.Down) }
	ucx := func(f *fixture) { f.Presets = []string{"ucx"} }
	both := func(changes ...func(*fixture)) func(*fixture) {
		return func(f *fixture) {
			for _, change := range changes {
				change(f)
			}
		}
	}
	run(t, []string{"nccl"}, map[string]scenario{
		"storage stays out":           {with(), rails, OK, ""},
		"storage is no rail":          {both(with(), dead, func(f *fixture) { f.LeastDevices = 2 }), "NCCL_IB_HCA==mlx5_1:1", Failure, "working devices: 1"},
		"a shared list is cut":        {with("NCCL_IB_HCA==mlx5_1:1,mlx5_2:1,mlx5_3:1"), rails, OK, ""},
		"a stored grant with no copy": {with("NCCL_IB_HCA==mlx5_10:1", "RDMA_NCCL_LIST_RDMA_A="), rails + ",mlx5_10:1", OK, ""},
		"the job's has one pool":      {with("NCCL_IB_HCA=mlx5_1,mlx5_2", "RDMA_NCCL_LIST_RDMA_A="), "", OK, ""},
		"or the storage pool":         {with("NCCL_IB_HCA==mlx5_10:1"), "", OK, ""},
		"--pool is exact":             {both(with("RDMA_DEVICES_RDMA_STORAGE=", "RDMA_DEVICES_RDMA_STORAGE_A=mlx5_10"), func(f *fixture) { f.Pools = []string{"a"} }), rails, OK, ""},
		"UCX keeps TCP of all":        {both(with("UCX_NET_DEVICES=all"), dead, ucx), "UCX_NET_DEVICES=mlx5_1:1,mlx5_10:1,lo,net0", Warning, "is narrowed"},
		"--pool wins":                 {both(with(), func(f *fixture) { f.Pools = []string{"storage"} }), "NCCL_IB_HCA==mlx5_10:1", OK, ""},
		"the job's list is kept":      {with("NCCL_IB_HCA=mlx5_1"), "", OK, ""},
		"so is one that leaves out":   {both(with("NCCL_IB_HCA=^=mlx5_2"), dead), "", Warning, "mlx5_2 port 1 is DOWN"},
		"and one in a file":           {both(with(), func(f *fixture) { f.Write("/etc/nccl.conf", "NCCL_IB_HCA==mlx5_2") }), "", OK, ""},
		"it is narrowed":              {both(with("NCCL_IB_HCA=mlx5"), dead), "NCCL_IB_HCA==mlx5_1:1,mlx5_10:1", Warning, "is narrowed"},
		"to the grant":                {with("NCCL_IB_HCA=mlx5_1", "RDMA_DEVICES_RDMA_STORAGE="), "NCCL_IB_HCA==mlx5_1:1", Warning, "does not work: mlx5_10"},
		"it names no adapter":         {with("NCCL_IB_HCA=ib0"), rails, Warning, "is replaced"},
		"UCX keeps its interfaces":    {both(with("UCX_NET_DEVICES=mlx5_1:1,eth0,mlx5_2:1,mlx5_10:1"), dead, ucx), "UCX_NET_DEVICES=mlx5_1:1,mlx5_10:1,lo,eth0", Warning, "is narrowed"},
		"UCX keeps all":               {both(with("UCX_NET_DEVICES=all"), ucx), "", OK, ""},
		"NVSHMEM keeps its mapping":   {both(with("NVSHMEM_HCA_PE_MAPPING=mlx5_1:1:2"), func(f *fixture) { f.Presets = []string{"nvshmem"} }), "", OK, ""},
		"InfiniBand wins":             {func(f *fixture) { f.infiniBand(1, 2); clear(f.Env) }, rails, OK, ""},
		"unless it is down": {
			func(f *fixture) { f.infiniBand(2); dead(f); clear(f.Env) }, "NCCL_IB_GID_INDEX=7 NCCL_IB_HCA==mlx5_0:1", Warning, "DOWN",
		},
		"no bridge": {func(f *fixture) { f.Remove("mlx5_0"); f.AddBridges(); f.infiniBand(20); clear(f.Env) }, "NCCL_IB_HCA==mlx5_20:1", Note, "management bridge"},
		"one port of two": {func(f *fixture) {
			f.Remove("mlx5_0")
			f.Add(fakehost.Adapter{Name: "mlx4_0", PCI: "0000:03:00.0", Ports: append(fakehost.IB(""), fakehost.IB("")...)})
			f.set("RDMA_DEVICES_RDMA_A=mlx4_0", "RDMA_PORTS_RDMA_A=mlx4_0:2")
			f.Delete("/usr")
		}, "NCCL_IB_HCA==mlx4_0:2", OK, ""},
	})
}

func TestAnotherPodsStuckAdapterIsNotRead(t *testing.T) {
	f := newFixture(t)
	f.infiniBand(1)
	// A writer can open a pipe without waiting only if someone reads it.
	state := f.Path(f.Host.Dir("mlx5_1") + "/ports/1/state")
	if err := errors.Join(os.Remove(state), unix.Mkfifo(state, 0o644)); err != nil {
		t.Fatal(err)
	}
	if _, err := Examine(f.Pod, Demands{}); err != nil {
		t.Fatal(err)
	}
	if pipe, err := os.OpenFile(state, os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
		t.Error("a read of it is still waiting", pipe.Close())
	}
}

func TestAnUnknownPoolIsAnError(t *testing.T) {
	if _, err := Examine(newFixture(t).Pod, Demands{Pools: []string{"rdma/b"}}); err == nil {
		t.Error("it is taken")
	}
}

func FuzzJobsSettings(f *testing.F) {
	f.Add("^=mlx5_0:1:2,,lo", "10.0.0.0/8,::/0")
	f.Add("all", "^")
	f.Fuzz(func(t *testing.T, list, choice string) {
		pod := newFixture(t)
		pod.infiniBand(1) // it opens, and is not granted
		pod.Presets = config.Presets()
		for _, library := range config.Libraries {
			pod.set(library.List+"="+list, library.GIDIndex+"="+choice)
		}
		result, err := Examine(pod.Pod, pod.Demands)
		if after := cmp.Or(result.Variables["NCCL_IB_HCA"], list); err != nil || libraries["nccl"].parse(after).selects("mlx5_1", 1) {
			t.Errorf("NCCL gets %q, %v", after, err)
		}
	})
}
