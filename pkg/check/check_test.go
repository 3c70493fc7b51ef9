package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// goodPod can open one RoCE adapter of the host's two, and has a GID on it.
func goodPod(t *testing.T) (*fakehost.Host, *Pod) {
	t.Helper()
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: fakehost.RoCE("")}, fakehost.Adapter{Name: "mlx5_1", PCI: "0000:02:00.0"})
	h.Delete("/dev/infiniband/uverbs1")
	for index, gid := range map[string][3]string{
		"0": {"fe80:0000:0000:0000:0000:0000:0000:0001", "RoCE v2", "net1"},
		"2": {"0000:0000:0000:0000:0000:ffff:0a00:0002", "IB/RoCE v1", "net1"},
		"3": {"0000:0000:0000:0000:0000:ffff:0a00:0002", "RoCE v2", "net1"},
		"4": {"0000:0000:0000:0000:0000:ffff:0a00:0003", "RoCE v2", "net1"}, // another pod's
		"5": {"0000:0000:0000:0000:0000:0000:0000:0000", "", ""},
	} {
		for i, dir := range []string{"gids", "gid_attrs/types", "gid_attrs/ndevs"} {
			h.Write(h.Dir("mlx5_0")+"/ports/1/"+dir+"/"+index, gid[i])
		}
	}
	return h, &Pod{
		Root: h.Root, Open: openAndClose, Granted: granted([]string{"RDMA_DEVICES_RDMA_ROCE=mlx5_0", "HOME=/"}), MayLockMemory: true,
		Addresses: map[string][]netip.Addr{"net1": {netip.MustParseAddr("fe80::1"), netip.MustParseAddr("10.0.0.2")}},
	}
}

func withInfiniBand(h *fakehost.Host, p *Pod, pkey string) {
	h.MakeFile("uverbs1")
	h.Write(h.Dir("mlx5_1")+"/ports/1/pkeys/0", pkey)
	p.Granted = nil
}

func TestDemandsAndVariables(t *testing.T) {
	type host = fakehost.Host
	all := []string{"nccl", "ucx", "nvshmem", "mooncake"}
	for name, c := range map[string]struct {
		change  func(*host, *Pod)
		demands Demands
		want    string
	}{
		"each library gets its list and the index": {func(*host, *Pod) {}, Demands{Presets: all, Strict: true, Devices: 1}, "true map[MC_GID_INDEX:3 MC_TE_FILTERS:mlx5_0 " +
			"NCCL_IB_GID_INDEX:3 NCCL_IB_HCA:=mlx5_0:1 NVSHMEM_HCA_LIST:mlx5_0:1 NVSHMEM_IB_GID_INDEX:3 UCX_IB_GID_INDEX:3 UCX_NET_DEVICES:mlx5_0:1,lo]"},
		"the user's index stays": {func(_ *host, p *Pod) { p.Env = map[string]string{"NCCL_IB_GID_INDEX": "3"} }, Demands{Presets: all[:1]}, "true map[NCCL_IB_HCA:=mlx5_0:1]"},
		"the ports disagree":     {func(h *host, p *Pod) { withInfiniBand(h, p, "0xffff") }, Demands{Presets: all[:1]}, "true map[NCCL_IB_HCA:=mlx5_0:1,mlx5_1:1]"},
		"open but not granted":   {func(h *host, _ *Pod) { h.MakeFile("uverbs1") }, Demands{Presets: all[3:], Devices: 2}, "false map[MC_GID_INDEX:3 MC_TE_FILTERS:mlx5_0]"},
		"strict":                 {func(h *host, _ *Pod) { h.Delete("/dev/infiniband/rdma_cm") }, Demands{Strict: true}, "false map[]"},
		"the grant was renamed":  {func(h *host, _ *Pod) { h.Rename("mlx5_0", "other") }, Demands{Presets: all[:1]}, "false map[]"},
		"a dead port is left out": {func(h *host, p *Pod) {
			h.Add(fakehost.Adapter{Name: "mlx4_0", PCI: "0000:03:00.0", Ports: append(fakehost.IB(""), fakehost.IB("")...)})
			h.SetState("mlx4_0", 1, fakehost.Down)
			p.Granted = []string{"mlx4_0"}
		}, Demands{Presets: all[:1]}, "true map[NCCL_IB_HCA:=mlx4_0:2]"},
		"only another pod's device works": {func(h *host, _ *Pod) {
			h.MakeFile("uverbs1")
			h.SetState("mlx5_0", 1, fakehost.Down)
		}, Demands{}, "false map[]"},
		"a dead rail": {func(h *host, p *Pod) {
			withInfiniBand(h, p, "0xffff")
			h.SetState("mlx5_1", 1, fakehost.Down)
		}, Demands{Devices: 2}, "false map[]"},
	} {
		h, pod := goodPod(t)
		c.change(h, pod)
		if result, err := Examine(*pod, c.demands); err != nil || fmt.Sprint(result.Passed, result.Variables) != c.want {
			t.Errorf("%s: got %+v, %v, want %s", name, result, err, c.want)
		}
	}
}

func TestEachFindingNamesItsFix(t *testing.T) {
	type host = fakehost.Host
	for name, c := range map[string]struct {
		spoil func(*host, *Pod)
		worst Level
		text  string
	}{
		"good":            {func(*host, *Pod) {}, OK, "GID index 3: 10.0.0.2 on net1, RoCE v2"},
		"no request":      {func(h *host, _ *Pod) { h.Delete("/dev/infiniband") }, Failure, "resources.limits"},
		"no adapter":      {func(h *host, _ *Pod) { h.Delete("/sys/class/infiniband") }, Failure, "netns shared"},
		"only a mount":    {func(_ *host, p *Pod) { p.Open = func(string) error { return syscall.EPERM } }, Failure, "a mount of /dev/infiniband is not enough"},
		"port in INIT":    {func(h *host, _ *Pod) { h.SetState("mlx5_0", 1, fakehost.Init) }, Failure, "subnet manager"},
		"only a veth":     {func(_ *host, p *Pod) { p.Addresses = nil }, Failure, "macvlan"},
		"link-local":      {func(_ *host, p *Pod) { p.Addresses["net1"] = p.Addresses["net1"][:1] }, Warning, "give net1 an IP address"},
		"iWARP":           {func(h *host, p *Pod) { p.Addresses = nil; h.Write(h.Dir("mlx5_0")+"/node_type", "4: RNIC") }, OK, "is ACTIVE"},
		"no rdma_cm":      {func(h *host, _ *Pod) { h.Delete("/dev/infiniband/rdma_cm") }, Warning, "modprobe rdma_ucm"},
		"not granted":     {func(h *host, _ *Pod) { h.MakeFile("uverbs1") }, Warning, "MOFED_ENABLED"},
		"renamed":         {func(h *host, _ *Pod) { h.Rename("mlx5_0", "other") }, Warning, "recreate the pod"},
		"one port of two": {func(h *host, p *Pod) { h.MakeFile("uverbs1"); p.Granted, p.Addresses = nil, nil }, Warning, "no usable GID"},
		"low limit":       {func(_ *host, p *Pod) { p.MayLockMemory, p.LockedMemory = false, 64<<10 }, Failure, "LimitMEMLOCK=infinity"},
		"slow rail": {func(h *host, p *Pod) {
			h.Add(fakehost.Adapter{Name: "mlx5_2", PCI: "0000:03:00.0"})
			h.MakeFile("uverbs1")
			h.SetRate("mlx5_2", 1, 100)
			p.Granted = nil
		}, Warning, "mlx5_2 port 1 runs at 100 Gb/s"},
		"limited P_Key": {func(h *host, p *Pod) { withInfiniBand(h, p, "0x7fff") }, Warning, "0x7fff, has limited membership"},
		"full P_Key":    {func(h *host, p *Pod) { withInfiniBand(h, p, "0xffff") }, OK, "mlx5_1 port 1 is ACTIVE at 400 Gb/s"},
		"no provider":   {func(h *host, _ *Pod) { h.Write("/usr/lib64/libibverbs.so.1", "") }, Warning, "not its mlx5 provider"},
		"provider": {func(h *host, _ *Pod) {
			h.Write("/usr/lib/x86_64-linux-gnu/libibverbs.so.1", "")
			h.Write("/usr/lib/x86_64-linux-gnu/libibverbs/libmlx5-rdmav34.so", "")
		}, OK, "rdma_cm opens"},
		"finite limit": {func(_ *host, p *Pod) { p.MayLockMemory, p.LockedMemory = false, 8<<30 }, Warning, "8192 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			h, pod := goodPod(t)
			c.spoil(h, pod)
			result, err := Examine(*pod, Demands{})
			findings := result.Findings
			worst := OK
			for _, level := range []Level{Warning, Failure} {
				if slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == level }) {
					worst = level
				}
			}
			if err != nil || worst != c.worst || !slices.ContainsFunc(findings, func(f Finding) bool { return strings.Contains(f.Text, c.text) }) {
				t.Errorf("got %v, %v, want %s and %q", findings, err, c.worst, c.text)
			}
		})
	}
}
