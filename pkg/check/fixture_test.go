package check

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// A fixture is a pod on a simulated host. It starts with one granted RoCE adapter, on which it has a GID.
type fixture struct {
	*fakehost.Host
	Pod
	Demands
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	f := &fixture{Host: fakehost.New(tb.TempDir())}
	f.Pod = Pod{
		Root:          f.Host.Root,
		Open:          openAndClose,
		Env:           map[string]string{"RDMA_DEVICES_RDMA_A": "mlx5_0", "HOME": "/home", "PATH": "/bin:/opt/bin"},
		Interfaces:    map[string]Interface{},
		MayLockMemory: true,
	}
	f.addRoCE(0, "10.0.0.2")
	f.Write("/usr/lib/x86_64-linux-gnu/libibverbs.so.1", "")
	f.Write("/usr/lib/x86_64-linux-gnu/libibverbs/libmlx5-rdmav34.so", "")
	return f
}

// addRoCE adds or replaces the RoCE adapter mlx5_N. Each address takes two GID indexes, for RoCE v1 and v2.
// The node's address is at 2 and 3, and another pod's at 4 and 5. The addresses of the
// pod's own interface netN follow from 6 on, and "" leaves a place empty.
func (f *fixture) addRoCE(n int, addresses ...string) {
	name, netdev := fmt.Sprint("mlx5_", n), fmt.Sprint("net", n)
	if f.Host.Dir(name) != "" {
		f.Remove(name)
	}
	f.Add(fakehost.Adapter{Name: name, PCI: fmt.Sprintf("0000:%02x:00.0", n+1), Ports: fakehost.RoCE("")})
	f.SetGID(name, 0, "fe80::1", "eth")
	f.SetGID(name, 2, fmt.Sprintf("10.0.%d.1", n), "eth")
	f.SetGID(name, 4, fmt.Sprintf("10.0.%d.99", n), netdev)
	i := Interface{MTU: 9000}
	for place, address := range addresses {
		if address != "" {
			f.SetGID(name, 6+2*place, address, netdev)
			i.Addresses = append(i.Addresses, netip.MustParseAddr(address))
		}
	}
	f.Interfaces[netdev] = i
}

// grantSecondRoCE adds the RoCE adapter mlx5_1, from a second pool.
func (f *fixture) grantSecondRoCE(addresses ...string) {
	f.addRoCE(1, addresses...)
	f.set("RDMA_DEVICES_RDMA_B=mlx5_1")
}

// addInfiniBand adds an InfiniBand adapter mlx5_N for each number.
func (f *fixture) addInfiniBand(numbers ...int) {
	for _, n := range numbers {
		f.Add(fakehost.Adapter{Name: fmt.Sprint("mlx5_", n), PCI: fmt.Sprintf("0000:%02x:00.0", n+1)})
	}
}

// useInfiniBand gives the pod the InfiniBand adapters mlx5_1 and mlx5_2 in place of its RoCE adapter.
func (f *fixture) useInfiniBand() {
	f.Remove("mlx5_0")
	f.addInfiniBand(1, 2)
	f.set("RDMA_DEVICES_RDMA_A=mlx5_1,mlx5_2")
}

// useTwoPools is useInfiniBand with a pool that is meant for NCCL. The pod also gets mlx5_10, from a pool for storage.
func (f *fixture) useTwoPools() {
	f.useInfiniBand()
	f.addInfiniBand(10)
	f.set("RDMA_NCCL_LIST_RDMA_A==mlx5_1:1,mlx5_2:1,mlx5_3:1", "RDMA_DEVICES_RDMA_STORAGE=mlx5_10")
}

// useAdapterWithPorts gives the pod one InfiniBand adapter with several ports in place of its RoCE adapter.
func (f *fixture) useAdapterWithPorts(name string, ports int) {
	f.Remove("mlx5_0")
	f.Add(fakehost.Adapter{Name: name, PCI: "0000:03:00.0", Ports: slices.Repeat(fakehost.IB(""), ports)})
	f.set("RDMA_DEVICES_RDMA_A=" + name)
}

func (f *fixture) portDown(device string) { f.SetState(device, 1, fakehost.Down) }

func (f *fixture) deleteUverbs(device string) {
	f.Delete("/dev/infiniband/" + f.DeviceFiles(device)[0])
}

// set takes variables as NAME=VALUE.
func (f *fixture) set(assignments ...string) { maps.Copy(f.Env, variablesOf(assignments)) }

func (f *fixture) limitLockedMemory(limit uint64) {
	f.MayLockMemory = false
	f.LockedMemory = limit
}

func (f *fixture) setMTU(netdev string, mtu int) {
	f.Interfaces[netdev] = Interface{Addresses: f.Interfaces[netdev].Addresses, MTU: mtu}
}

// addProgram puts a shell script into the image.
func (f *fixture) addProgram(name, script string) {
	f.Write("/opt/bin/"+name, "#!/bin/sh\n"+script)
	if err := os.Chmod(f.Path("/opt/bin/"+name), 0o755); err != nil {
		panic(err)
	}
}

func (f *fixture) examine(tb testing.TB) Result {
	tb.Helper()
	result, err := Examine(f.Pod, f.Demands)
	if err != nil {
		tb.Fatal(err)
	}
	return result
}

// A scenario is a change to the fixture, and the result that the check must then give.
type scenario struct {
	change func(*fixture)
	// variables are all those that the check sets, as NAME=VALUE.
	variables []string
	// worst is the level of the worst finding. A Note is allowed beside OK.
	worst Level
	// text is part of a finding of that level.
	text string
	// never, if set, is part of no finding.
	never string
}

func run(t *testing.T, presets []string, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Presets = presets
			if s.change != nil {
				s.change(f)
			}
			s.expect(t, f.examine(t))
		})
	}
}

func (s scenario) expect(t *testing.T, result Result) {
	t.Helper()
	if !maps.Equal(result.Variables, variablesOf(s.variables)) {
		t.Errorf("it sets %q, want %q", result.Variables, s.variables)
	}
	if result.Passed != (s.worst != Failure) {
		t.Errorf("the verdict is %q", result.Verdict)
	}
	weight := map[Level]int{OK: 0, Note: 0, Warning: 1, Failure: 2}
	for _, f := range result.Findings {
		isTooBad := weight[f.Level] > weight[s.worst]
		isRuledOut := s.never != "" && strings.Contains(f.Text, s.never)
		if isTooBad || isRuledOut {
			t.Errorf("unexpected finding %q", f)
		}
	}
	isWanted := func(f Finding) bool { return f.Level == s.worst && strings.Contains(f.Text, s.text) }
	if !slices.ContainsFunc(result.Findings, isWanted) {
		t.Errorf("got %q, want %s and %q", result.Findings, s.worst, s.text)
	}
}

// NCCL's lists for the adapters of the fixture.
const (
	firstRoCE      = "NCCL_IB_HCA==mlx5_0:1"
	bothRoCE       = "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1"
	bothInfiniBand = "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1"
)
