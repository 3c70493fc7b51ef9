package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestASnapshotFindsItsPoolsByAPIAndByDevice(t *testing.T) {
	in := inputOf(t, activeHost(2),
		entry(`"selectors": {"rdmaDevices": "mlx5_0"}`),
		entry(forDRA+`"resourceName": "claims", "selectors": {"rdmaDevices": "mlx5_0"}`))
	in.APIs = draBinary
	s := settle(in)
	for api, want := range map[config.API]string{config.DevicePlugin: "rdma/ib", config.DRA: "rdma/claims"} {
		if pools := s.Through(api); len(pools) != 1 || pools[0] != s.Pool(want) {
			t.Errorf("%s has %d pools, want only %s", api, len(pools), want)
		}
	}
	expect(t, "mlx5_0 is in a pool", s.IsInAPool(0), true)
	expect(t, "mlx5_1 is in a pool", s.IsInAPool(1), false)

	var none *Snapshot
	expect(t, "the pools of a nil snapshot", len(none.Through(config.DRA)), 0)
}

func TestASnapshotExpiresWhenItsFirstWaitEnds(t *testing.T) {
	in := inputOf(t, hostWith(down("mlx5_0")),
		entry(`"health": {"gracePeriodSeconds": 30}`),
		entry(`"resourceName": "quick", "health": {"gracePeriodSeconds": 5}`))
	s := build(nil, in, atSecond(0))
	expect(t, "the first expiry", s.Expires, atSecond(5))
	s = build(s, in, s.Expires)
	expect(t, "the second expiry", s.Expires, atSecond(30))
	expect(t, "the last expiry", build(s, in, s.Expires).Expires, time.Time{})
}
