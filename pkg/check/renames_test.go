package check

import (
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestStaleNamesGiveWayToTheFilesThatOpen(t *testing.T) {
	// admit gives the pod the InfiniBand adapters mlx5_1 and mlx5_2, with the preset.
	admit := func(f *fixture) {
		f.Remove("mlx5_0")
		f.infiniBand(1, 2)
		f.set("RDMA_DEVICES_RDMA_A=mlx5_1,mlx5_2", "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1", "RDMA_NCCL_LIST_RDMA_A==mlx5_1:1,mlx5_2:1")
		f.LeastDevices = 2
	}
	run(t, []string{"nccl"}, map[string]scenario{
		"a rename": {
			change:    func(f *fixture) { admit(f); f.Rename("mlx5_2", "rail2"); f.Strict = true },
			variables: "NCCL_IB_HCA==mlx5_1:1,rail2:1", worst: Note, text: "now lead to rail2",
		},
		"the old name is another pod's adapter": {
			change: func(f *fixture) {
				admit(f)
				f.infiniBand(3)
				f.Delete("/dev/infiniband/" + f.DeviceFiles("mlx5_2")[0])
			},
			variables: "NCCL_IB_HCA==mlx5_1:1,mlx5_3:1", worst: Note, text: "name mlx5_2",
		},
		"another pool keeps its own": {
			change: func(f *fixture) {
				admit(f)
				f.infiniBand(10)
				f.set("RDMA_DEVICES_RDMA_STORAGE=mlx5_10")
				f.Rename("mlx5_10", "storage")
			},
			variables: "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1", worst: Note, text: "now lead to storage",
		},
		"the granted port stays": {
			change: func(f *fixture) {
				f.Remove("mlx5_0")
				f.Add(fakehost.Adapter{Name: "rail", PCI: "0000:03:00.0", Ports: append(fakehost.IB(""), fakehost.IB("")...)})
				f.set("RDMA_DEVICES_RDMA_A=mlx5_0", "RDMA_PORTS_RDMA_A=mlx5_0:2")
			},
			variables: "NCCL_IB_HCA==rail:2", worst: Note, text: "now lead to rail",
		},
		"a privileged pod takes no other adapter for a lost one": {
			change:    func(f *fixture) { admit(f); f.Remove("mlx5_2"); f.infiniBand(3); f.Write("/dev/kmsg", "") },
			variables: "NCCL_IB_HCA==mlx5_1:1", worst: Failure, text: "working devices: 1",
		},
		"nor does one with more files than it was granted": {
			change:    func(f *fixture) { admit(f); f.Remove("mlx5_2"); f.infiniBand(3, 4) },
			variables: "NCCL_IB_HCA==mlx5_1:1", worst: Failure, text: "working devices: 1",
		},
		"its pool has also gained an adapter": {
			change: func(f *fixture) {
				admit(f)
				f.infiniBand(3, 4, 5)
				f.Delete("/dev/infiniband/" + f.DeviceFiles("mlx5_2")[0])
				f.Delete("/dev/infiniband/" + f.DeviceFiles("mlx5_5")[0])
			},
			variables: "NCCL_IB_HCA==mlx5_1:1,mlx5_3:1,mlx5_4:1", worst: Note, text: "now lead to mlx5_3, mlx5_4",
		},
		"with no stale name, another file is not granted": {
			change: func(f *fixture) {
				admit(f)
				f.infiniBand(3, 4)
				f.Delete("/dev/infiniband/" + f.DeviceFiles("mlx5_4")[0])
			},
			variables: "NCCL_IB_HCA==mlx5_1:1,mlx5_2:1", worst: Warning, text: "open, but not granted: mlx5_3",
		},
		"a privileged pod's list from before a rename": {
			change: func(f *fixture) {
				f.set("NCCL_IB_HCA==mlx5_0:1")
				f.Rename("mlx5_0", "other")
				f.Write("/dev/kmsg", "")
			},
			worst: Failure, text: "selects no device that opens",
		},
	})
}
