package report

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestEachChangeOfAMemberIsNamed(t *testing.T) {
	before := testNode{keys: needsOne, devices: devices(active(0), active(1), adapter(2, rdma.Down))}.state().Snapshot
	for name, c := range map[string]struct {
		// second stands for mlx5_1.
		second     []rdma.Device
		wantStarts []string
	}{
		"none":   {second: devices(active(1))},
		"joined": {second: devices(active(1), active(3)), wantStarts: []string{"mlx5_3 joined"}},
		"gone":   {wantStarts: []string{"mlx5_1 left: its RDMA device is gone"}},
		"down":   {second: devices(adapter(1, rdma.Down)), wantStarts: []string{"mlx5_1 counts as down"}},
		"renamed": {
			second:     devices(edited(active(1), func(d *rdma.Device) { d.Name = "ib1" })),
			wantStarts: []string{"mlx5_1 is now ib1"},
		},
		"another file": {
			second:     devices(edited(active(1), func(d *rdma.Device) { d.Files = active(7).Files })),
			wantStarts: []string{"mlx5_1 now has /dev/infiniband/uverbs7"},
		},
		"no file": {
			second:     devices(edited(active(1), withoutFiles)),
			wantStarts: []string{"mlx5_1 left: it lacks uverbs"},
		},
		"no longer selected": {second: devices(edited(active(1), asVF)), wantStarts: []string{"mlx5_1 left: kinds wants"}},
	} {
		t.Run(name, func(t *testing.T) {
			host := slices.Concat(devices(active(0)), c.second, devices(adapter(2, rdma.Down)))
			now := testNode{keys: needsOne, devices: host}.after(before).Snapshot
			expectStarts(t, memberChanges(before.Pools[0], now.Pools[0], now.Host), c.wantStarts)
		})
	}
}
