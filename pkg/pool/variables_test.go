package pool

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestPresetsAndEnvShareOneMechanism(t *testing.T) {
	const keys = `"envPresets": ["nvshmem", "mooncake", "ucx"],
		"env": {"UCX_NET_DEVICES": "{ports},lo", "JSON": "{\"a\": \"{devices}\"}", "N": 3}`
	expect(t, "the variables", allocate(t, settledPool(t, keys, activeHost(2)), "0").Env, map[string]string{
		"RDMA_DEVICES_RDMA_IB":       "mlx5_0,mlx5_1",
		"NVSHMEM_HCA_LIST":           "mlx5_0:1,mlx5_1:1",
		"RDMA_NVSHMEM_LIST_RDMA_IB":  "mlx5_0:1,mlx5_1:1",
		"MC_TE_FILTERS":              "mlx5_0,mlx5_1",
		"RDMA_MOONCAKE_LIST_RDMA_IB": "mlx5_0,mlx5_1",
		"UCX_NET_DEVICES":            "mlx5_0:1,mlx5_1:1,lo",
		"RDMA_UCX_LIST_RDMA_IB":      "mlx5_0:1,mlx5_1:1,lo",
		"JSON":                       `{"a": "mlx5_0,mlx5_1"}`,
		"N":                          "3",
	})
}

func TestAGrantNamesItsPortsOnlyIfTheDeviceHasOthers(t *testing.T) {
	host := activeHost(1, withSecondPort(rdma.Ethernet, rdma.Active))
	bothPorts := allocate(t, settledPool(t, "", host), "0")
	expect(t, "with both ports", bothPorts.Env["RDMA_PORTS_RDMA_IB"], "")
	onePort := allocate(t, settledPool(t, `"selectors": {"linkTypes": "roce"}`, host), "0")
	expect(t, "with one port", onePort.Env["RDMA_PORTS_RDMA_IB"], "mlx5_0:2")
}

func TestVariablesThatLinuxWouldRefuseEmptyThePool(t *testing.T) {
	// envOf has a variable of each name, with many lists of ports. One list of 40 adapters has about 400 bytes.
	envOf := func(lists int, names ...string) string {
		var variables []string
		for _, name := range names {
			variables = append(variables, fmt.Sprintf("%q: %q", name, strings.Repeat("{ports}", lists)))
		}
		return `"env": {` + strings.Join(variables, ", ") + "}"
	}
	for _, c := range []struct{ name, keys, want string }{
		{name: "one is too long", keys: envOf(500, "A"), want: "A would pass the limit of 128 KiB"},
		{
			name: "they are too long together", keys: envOf(300, "A", "B", "C", "D", "E", "F", "G", "H", "I", "J"),
			want: "the variables would pass the limit of 1 MiB together",
		},
	} {
		p := settledPool(t, c.keys, activeHost(40))
		expectText(t, c.name, p.MainProblem().Message(), c.want)
		expect(t, c.name+": the slots", slotsOf(p), bothUnhealthy)
	}
}

func TestPoolsOfOneLinkLayerShareAPresetsList(t *testing.T) {
	// Each pool has one adapter, whose name it also has.
	pools := []struct{ adapter, keys, wantNCCL, wantUCX string }{
		{
			adapter: "mlx5_0", keys: `"envPresets": ["nccl", "ucx"]`,
			wantNCCL: "=mlx5_0:1,mlx5_1:1", wantUCX: "mlx5_0:1,lo",
		},
		{adapter: "mlx5_1", keys: perDevice + nccl, wantNCCL: "=mlx5_0:1,mlx5_1:1"},
		{adapter: "mlx5_2", keys: nccl, wantNCCL: "=mlx5_2:1"},
		{adapter: "mlx5_3", keys: nccl + `"env": {"NCCL_IB_HCA": "{devices}"}`, wantNCCL: "mlx5_3"},
	}
	host := hostWith(active("mlx5_0"), active("mlx5_1"), active("mlx5_2", roce), active("mlx5_3"))
	var entries []string
	for _, p := range pools {
		entries = append(entries, poolOf(p.adapter, p.keys))
	}
	s := settle(inputOf(t, host, entries...))
	for i, c := range pools {
		p := s.Pools[i]
		got := allocate(t, p, p.Slots[0].ID(0))
		expect(t, c.adapter+": NCCL's list", got.Env["NCCL_IB_HCA"], c.wantNCCL)
		expect(t, c.adapter+": UCX's list", got.Env["UCX_NET_DEVICES"], c.wantUCX)
		expect(t, c.adapter+": the devices", got.Env[p.Config.EnvName()], c.adapter)
		expect(t, c.adapter+": the number of adapters", len(got.Adapters), 1)
	}
}

func TestAPoolThatNoPodGetsIsInNoSharedList(t *testing.T) {
	tooLong := entry(nccl + `"env": {"A": "` + strings.Repeat("{ports}", 500) + `"}`)
	s := settle(inputOf(t, activeHost(32), poolOf("mlx5_0", nccl), tooLong))
	expect(t, "the other pool's cause", s.Pools[1].MainProblem().Cause, TooLong)
	expect(t, "NCCL's list", allocate(t, s.Pools[0], "0").Env["NCCL_IB_HCA"], "=mlx5_0:1")
}

// poolOf returns the entry of a pool that has one adapter, and is named after it.
func poolOf(adapter, keys string) string {
	return entry(fmt.Sprintf(`"resourceName": %q, "selectors": {"rdmaDevices": %[1]q}, `, adapter) + keys)
}

func TestAListIsNotSharedWhereALibraryWouldMisreadIt(t *testing.T) {
	// Pool a has the first port of mlx5_0. Pool b has the rest of the host.
	twoPorts := activeHost(1,
		withSecondPort(rdma.InfiniBand, rdma.Active),
		withNetdevs(rdma.Netdev{Name: "a", Port: 1}, rdma.Netdev{Name: "b", Port: 2}))
	adapters := func(n int) rdma.Host {
		host := activeHost(n, withInterface("b"))
		host.Devices[0] = active("mlx5_0", withInterface("a"))
		return host
	}
	for _, c := range []struct {
		name, preset string
		host         rdma.Host
		wantShared   bool
	}{
		{name: "the pools have two ports of one adapter", preset: "nccl", host: twoPorts},
		{name: "NCCL would not read all entries", preset: "nccl", host: adapters(33)},
		{name: "NCCL reads all entries", preset: "nccl", host: adapters(32), wantShared: true},
		{name: "NVSHMEM has no such limit", preset: "nvshmem", host: adapters(33), wantShared: true},
	} {
		const format = `{"resourceName": %q, "rdmaHcaMax": 1, "devices": %[1]q, "envPresets": %q}`
		a := settle(inputOf(t, c.host, fmt.Sprintf(format, "a", c.preset), fmt.Sprintf(format, "b", c.preset))).Pools[0]
		library := config.Libraries[c.preset]
		got, ownList := allocate(t, a, "0").Env[library.List], Expand(library.Template, a.Members)
		expectText(t, c.name+": the pool's own list", ownList, "mlx5_0:1")
		expect(t, c.name+": the list is shared", got != ownList, c.wantShared)
	}
}

func TestAListThatWouldBreakAJobGivesAWarning(t *testing.T) {
	mixed := hostWith(active("mlx5_0"), active("mlx5_1", roce))
	for _, c := range []struct {
		name, keys string
		host       rdma.Host
		want       string
	}{
		{name: "32 entries for NCCL", keys: nccl, host: activeHost(32)},
		{name: "33 entries for NCCL", keys: nccl, host: activeHost(33), want: "NCCL ignores all after the first 32"},
		{name: "33 entries for UCX", keys: `"envPresets": "ucx"`, host: activeHost(33)},
		{name: "two link layers in a list", keys: nccl, host: mixed, want: "NCCL_IB_HCA mixes InfiniBand and Ethernet"},
		{name: "two link layers without a list", host: mixed},
	} {
		expectText(t, c.name, warningsOf(settledPool(t, c.keys, c.host)), c.want)
	}
}
