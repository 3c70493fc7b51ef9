package pool

import (
	"fmt"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAGrantHasTheFilesAndVariablesOfItsAdapters(t *testing.T) {
	host := hostWith(active("mlx5_2"), active("mlx5_10"))
	for _, c := range []struct {
		name, keys string
		ids        []string
		wantEnv    map[string]string
	}{
		{
			name: "perDevice", keys: perDevice + `"envPresets": ["nccl", "ucx"], "deviceFiles": ["uverbs", "rdma_cm"]`,
			ids: []string{"k10-1", "k2-0", "k10-0"},
			wantEnv: map[string]string{
				"RDMA_DEVICES_RDMA_IB":   "mlx5_2,mlx5_10",
				"NCCL_IB_HCA":            "=mlx5_2:1,mlx5_10:1",
				"RDMA_NCCL_LIST_RDMA_IB": "=mlx5_2:1,mlx5_10:1",
				"UCX_NET_DEVICES":        "mlx5_2:1,mlx5_10:1,lo",
				"RDMA_UCX_LIST_RDMA_IB":  "mlx5_2:1,mlx5_10:1,lo",
			},
		},
		{
			name: "allDevices", keys: `"resourceName": "a.b-c"`, ids: []string{"1"},
			wantEnv: map[string]string{"RDMA_DEVICES_RDMA_A_B_C": "mlx5_2,mlx5_10"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := allocate(t, settledPool(t, c.keys, host), c.ids...)
			expect(t, "the variables", got.Env, c.wantEnv)
			expect(t, "the files", got.Files, []string{"rdma_cm", "uverbs2", "uverbs10"})
		})
	}
}

func TestARequestIsRefusedWithItsReason(t *testing.T) {
	// poolAfter returns a pool that had two adapters, just after a change of its keys or its host.
	poolAfter := func(keys, edit string, host rdma.Host) *Pool {
		return build(settle(input(t, keys, activeHost(2))), input(t, edit, host), atSecond(1)).Pools[0]
	}
	whole := poolAfter("", "", activeHost(1))
	eachDevice := poolAfter(perDevice, perDevice, activeHost(1))
	removed := build(settle(input(t, "", activeHost(1))), inputOf(t, activeHost(1)), atSecond(1)).Pools[0]
	for _, c := range []struct {
		name string
		pool *Pool
		ids  []string
		want string
	}{
		{name: "no slot", pool: whole, want: "rdma/ib: the request names no slot"},
		{name: "a leading zero", pool: whole, ids: []string{"01"}, want: "unknown slot"},
		{name: "a sign", pool: whole, ids: []string{"+1"}, want: "unknown slot"},
		{name: "an empty ID", pool: whole, ids: []string{""}, want: "unknown slot"},
		{name: "a number past the end", pool: eachDevice, ids: []string{"k0-2"}, want: "unknown slot"},
		{name: "an ID of the other mode", pool: eachDevice, ids: []string{"0"}, want: "unknown slot"},
		{name: "a lost device", pool: eachDevice, ids: []string{"k1-0"}, want: `the device of slot "k1-0" is gone`},
		{
			name: "no device", pool: poolAfter("", "", hostWith()), ids: []string{"0"},
			want: "the pool's devices are gone",
		},
		{
			name: "an ID that lingers from allDevices", pool: poolAfter("", perDevice, activeHost(2)),
			ids: []string{"0"}, want: "withdrawn when allocationMode changed",
		},
		{
			name: "an ID that lingers from perDevice", pool: poolAfter(perDevice, "", activeHost(2)),
			ids: []string{"k0-0"}, want: "withdrawn when allocationMode changed",
		},
		{name: "a removed pool", pool: removed, ids: []string{"0"}, want: "rdma/ib: it is no longer configured"},
	} {
		_, err := c.pool.Allocate(c.ids)
		expectText(t, c.name, fmt.Sprint(err), c.want)
	}
}

func TestAPerDeviceRequestGetsDifferentAdapters(t *testing.T) {
	for _, c := range []struct {
		name        string
		host        rdma.Host
		ids         []string
		wantDevices string
	}{
		{
			name: "kubelet names enough", host: activeHost(3), ids: []string{"k0-0", "k2-0"},
			wantDevices: "mlx5_0,mlx5_2",
		},
		{
			name: "the slots are of one", host: activeHost(2), ids: []string{"k1-0", "k1-1"},
			wantDevices: "mlx5_0,mlx5_1",
		},
		{
			name: "the closest is added", host: activeHost(4), ids: []string{"k2-0", "k2-1"},
			wantDevices: "mlx5_2,mlx5_3",
		},
		{
			name: "a working one comes before the closest",
			host: hostWith(down("mlx5_0"), active("mlx5_1"), active("mlx5_2"), down("mlx5_3")),
			ids:  []string{"k2-0", "k2-1"}, wantDevices: "mlx5_1,mlx5_2",
		},
		{
			name: "one that is down is added last", host: hostWith(active("mlx5_0"), down("mlx5_1")),
			ids: []string{"k0-0", "k0-1"}, wantDevices: "mlx5_0,mlx5_1",
		},
		{
			name: "all working ones, and then another",
			host: hostWith(active("mlx5_0"), active("mlx5_1"), down("mlx5_2"), down("mlx5_3"), active("mlx5_4")),
			ids:  []string{"k0-0", "k0-1", "k1-0", "k1-1"}, wantDevices: "mlx5_0,mlx5_1,mlx5_2,mlx5_4",
		},
		{
			name: "the pool has never had that many", host: activeHost(2),
			ids: []string{"k0-0", "k0-1", "k1-0"}, wantDevices: "mlx5_0,mlx5_1",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := settledPool(t, perDevice, c.host)
			got := allocate(t, p, c.ids...)
			expect(t, "the variables", got.Env, map[string]string{"RDMA_DEVICES_RDMA_IB": c.wantDevices})
			expect(t, "the missing adapters", got.Missing, 0)
			expect(t, "the start check", p.CheckStart(storedWithPaths(got)), Problem{})
			expect(t, "GivesTooFew", p.GivesTooFew(), false)
		})
	}
}

func TestAGrantIsShortIfThePoolHasLostAnAdapterThatItAsksFor(t *testing.T) {
	hadThree := settle(input(t, perDevice, activeHost(3))).Memory
	three := []string{"k0-0", "k0-1", "k1-0"}
	for _, c := range []struct {
		name          string
		memory        Memory
		ids           []string
		wantRequested string
		wantMissing   int
	}{
		{name: "it asks for three", memory: hadThree, ids: three, wantRequested: "3", wantMissing: 1},
		{name: "after a reboot", memory: hadThree.AfterReboot(), ids: three, wantRequested: "3", wantMissing: 1},
		{name: "it asks for two", memory: hadThree, ids: []string{"k0-0", "k0-1"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := settleWith(c.memory, input(t, perDevice, activeHost(2))).Pools[0]
			got := allocate(t, p, c.ids...)
			expect(t, "the devices", got.Env["RDMA_DEVICES_RDMA_IB"], "mlx5_0,mlx5_1")
			expect(t, "the requested adapters", got.Env["RDMA_REQUESTED_RDMA_IB"], c.wantRequested)
			expect(t, "the missing adapters", got.Missing, c.wantMissing)
			expect(t, "the start check", p.CheckStart(storedWithPaths(got)), Problem{})
			expect(t, "GivesTooFew", p.GivesTooFew(), true)
		})
	}
	whole := settleWith(hadThree, input(t, "", activeHost(2))).Pools[0]
	expect(t, "GivesTooFew without perDevice", whole.GivesTooFew(), false)
}
