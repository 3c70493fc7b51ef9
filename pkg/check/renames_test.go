package check

import "testing"

func TestStaleNamesGiveWayToTheFilesThatOpen(t *testing.T) {
	// admit gives the pod two InfiniBand adapters from a pool with the preset, and the job needs both.
	admit := func(f *fixture) {
		f.useInfiniBand()
		f.set(bothInfiniBand, "RDMA_NCCL_LIST_RDMA_A==mlx5_1:1,mlx5_2:1")
		f.LeastDevices = 2
	}
	run(t, []string{"nccl"}, map[string]scenario{
		"a rename": {
			change: func(f *fixture) {
				admit(f)
				f.Rename("mlx5_2", "renamed")
				f.Strict = true
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1,renamed:1"},
			worst:     Note, text: "name mlx5_2, but this container's device files now belong to renamed",
		},
		"a rename of the only adapter": {
			change:    func(f *fixture) { f.Rename("mlx5_0", "renamed") },
			variables: []string{"NCCL_IB_HCA==renamed:1", "NCCL_IB_GID_INDEX=7"},
			worst:     Note, text: "name mlx5_0, but this container's device files now belong to renamed",
		},
		"the old name is another pod's adapter": {
			change: func(f *fixture) {
				admit(f)
				f.addInfiniBand(3)
				f.deleteUverbs("mlx5_2")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1,mlx5_3:1"},
			worst:     Note, text: "name mlx5_2",
		},
		"another pool keeps its own": {
			change: func(f *fixture) {
				admit(f)
				f.addInfiniBand(10)
				f.set("RDMA_DEVICES_RDMA_STORAGE=mlx5_10")
				f.Rename("mlx5_10", "storage")
			},
			variables: []string{bothInfiniBand},
			worst:     Note, text: "now belong to storage",
		},
		"the granted port stays": {
			change: func(f *fixture) {
				f.useAdapterWithPorts("renamed", 2)
				f.set("RDMA_DEVICES_RDMA_A=mlx5_0", "RDMA_PORTS_RDMA_A=mlx5_0:2")
			},
			variables: []string{"NCCL_IB_HCA==renamed:2"},
			worst:     Note, text: "now belong to renamed",
		},
		"a privileged pod takes no other adapter for a lost one": {
			change: func(f *fixture) {
				admit(f)
				f.Remove("mlx5_2")
				f.addInfiniBand(3)
				f.Write("/dev/kmsg", "")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1"},
			worst:     Failure, text: "working devices: 1",
		},
		"nor does one with more files than it was granted": {
			change: func(f *fixture) {
				admit(f)
				f.Remove("mlx5_2")
				f.addInfiniBand(3, 4)
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1"},
			worst:     Failure, text: "working devices: 1",
		},
		"its pool has also gained an adapter": {
			change: func(f *fixture) {
				admit(f)
				f.addInfiniBand(3, 4, 5)
				f.deleteUverbs("mlx5_2")
				f.deleteUverbs("mlx5_5")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1,mlx5_3:1,mlx5_4:1"},
			worst:     Note, text: "now belong to mlx5_3, mlx5_4",
		},
		"with no stale name, another file is not granted": {
			change: func(f *fixture) {
				admit(f)
				f.addInfiniBand(3, 4)
				f.deleteUverbs("mlx5_4")
			},
			variables: []string{bothInfiniBand},
			worst:     Warning, text: "open, but not granted: mlx5_3",
		},
	})
}
