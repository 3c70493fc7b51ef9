package check

import "testing"

func TestALibraryGetsTheAdaptersThatAreMeantForIt(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"storage stays out": {
			change:    func(f *fixture) { f.useTwoPools() },
			variables: []string{bothInfiniBand},
			worst:     OK,
		},
		"storage does not replace an adapter that is down": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.portDown("mlx5_2")
				f.LeastDevices = 2
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1"},
			worst:     Failure, text: "working devices: 1",
		},
		"nor does it count without a preset": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.Presets = nil
				f.LeastDevices = 3
			},
			worst: Failure, text: "working devices: 2",
		},
		"--pool wins": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.Pools = []string{"storage"}
			},
			variables: []string{"NCCL_IB_HCA==mlx5_10:1"},
			worst:     OK,
		},
		"--pool is exact": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("RDMA_DEVICES_RDMA_STORAGE=", "RDMA_DEVICES_RDMA_STORAGE_A=mlx5_10")
				f.Pools = []string{"a"}
			},
			variables: []string{bothInfiniBand},
			worst:     OK,
		},
		"InfiniBand wins over Ethernet": {
			change: func(f *fixture) {
				f.addInfiniBand(1, 2)
				clear(f.Env)
			},
			variables: []string{bothInfiniBand},
			worst:     OK,
		},
		"unless it is down": {
			change: func(f *fixture) {
				f.addInfiniBand(2)
				f.portDown("mlx5_2")
				clear(f.Env)
			},
			variables: []string{"NCCL_IB_GID_INDEX=7", firstRoCE},
			worst:     Warning, text: "DOWN",
		},
		"a management bridge stays out": {
			change: func(f *fixture) {
				f.Remove("mlx5_0")
				f.AddBridges()
				f.addInfiniBand(20)
				clear(f.Env)
			},
			variables: []string{"NCCL_IB_HCA==mlx5_20:1"},
			worst:     Note, text: "management bridge",
		},
		"one port of two is granted": {
			change: func(f *fixture) {
				f.useAdapterWithPorts("mlx4_0", 2)
				f.set("RDMA_PORTS_RDMA_A=mlx4_0:2")
			},
			variables: []string{"NCCL_IB_HCA==mlx4_0:2"},
			worst:     OK,
		},
		"no list is set if no port works": {
			change: func(f *fixture) { f.portDown("mlx5_0") },
			worst:  Failure, text: "no port works",
		},
	})
}
