package check

import (
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/simhost"
)

// goodPod can open one RoCE adapter of the host's two, and has a GID on it.
func goodPod(t *testing.T) (*simhost.Host, *Pod) {
	t.Helper()
	h := simhost.New(t.TempDir())
	h.Add(simhost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: simhost.RoCE("")}, simhost.Adapter{Name: "mlx5_1", PCI: "0000:02:00.0"})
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

func TestEachFindingNamesItsFix(t *testing.T) {
	type host = simhost.Host
	for name, c := range map[string]struct {
		spoil func(*host, *Pod)
		worst Level
		text  string
	}{
		"good":            {func(*host, *Pod) {}, OK, "GID index 3: 10.0.0.2 on net1, RoCE v2"},
		"no request":      {func(h *host, _ *Pod) { h.Delete("/dev/infiniband") }, Failure, "resources.limits"},
		"no adapter":      {func(h *host, _ *Pod) { h.Delete("/sys/class/infiniband") }, Failure, "netns shared"},
		"only a mount":    {func(_ *host, p *Pod) { p.Open = func(string) error { return syscall.EPERM } }, Failure, "a mount of /dev/infiniband is not enough"},
		"port in INIT":    {func(h *host, _ *Pod) { h.SetState("mlx5_0", 1, simhost.Init) }, Failure, "subnet manager"},
		"only a veth":     {func(_ *host, p *Pod) { p.Addresses = nil }, Failure, "macvlan"},
		"link-local":      {func(_ *host, p *Pod) { p.Addresses["net1"] = p.Addresses["net1"][:1] }, Warning, "give net1 an IP address"},
		"iWARP":           {func(h *host, p *Pod) { p.Addresses = nil; h.Write(h.Dir("mlx5_0")+"/node_type", "4: RNIC") }, OK, "is ACTIVE"},
		"no rdma_cm":      {func(h *host, _ *Pod) { h.Delete("/dev/infiniband/rdma_cm") }, Warning, "modprobe rdma_ucm"},
		"not granted":     {func(h *host, _ *Pod) { h.MakeFile("uverbs1") }, Warning, "MOFED_ENABLED"},
		"renamed":         {func(h *host, _ *Pod) { h.Rename("mlx5_0", "other") }, Warning, "recreate the pod"},
		"one port of two": {func(h *host, p *Pod) { h.MakeFile("uverbs1"); p.Granted, p.Addresses = nil, nil }, Warning, "no usable GID"},
		"low limit":       {func(_ *host, p *Pod) { p.MayLockMemory, p.LockedMemory = false, 8<<20 }, Failure, "LimitMEMLOCK=infinity"},
		"finite limit":    {func(_ *host, p *Pod) { p.MayLockMemory, p.LockedMemory = false, 8<<30 }, Warning, "8192 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			h, pod := goodPod(t)
			c.spoil(h, pod)
			findings, err := Run(*pod)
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
