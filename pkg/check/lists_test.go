package check

import (
	"fmt"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestAPoolsListIsReplaced(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"a shared list is cut to the grant": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA==mlx5_1:1,mlx5_2:1,mlx5_3:1")
			},
			variables: []string{bothInfiniBand},
			worst:     OK,
		},
		"a stored grant has no copy of its list": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA==mlx5_10:1", "RDMA_NCCL_LIST_RDMA_A=")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1,mlx5_2:1,mlx5_10:1"},
			worst:     OK,
		},
		"--pool names another pool": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA==mlx5_10:1")
				f.Pools = []string{"a"}
			},
			variables: []string{bothInfiniBand},
			worst:     OK,
		},
	})
}

func TestTheJobsListIsKeptIfAllOfItWorks(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"it has one pool": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA=mlx5_1,mlx5_2", "RDMA_NCCL_LIST_RDMA_A=")
			},
			worst: OK,
		},
		"it has the storage pool": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA==mlx5_10:1")
			},
			worst: OK,
		},
		"it has the start of a name": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA=mlx5_1")
			},
			worst: OK,
		},
		"it leaves out what is down": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA=^=mlx5_2")
				f.portDown("mlx5_2")
			},
			worst: Warning, text: "mlx5_2 port 1 is DOWN",
		},
		"it leaves out what was not granted": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.addInfiniBand(3)
				f.set("NCCL_IB_HCA=^=mlx5_3")
			},
			worst: Warning, text: "open, but not granted",
		},
		"it stands in a file": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.Write("/etc/nccl.conf", "NCCL_IB_HCA==mlx5_2")
			},
			worst: OK,
		},
		"UCX has all": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.Presets = []string{"ucx"}
				f.set("UCX_NET_DEVICES=all")
			},
			worst: OK,
		},
		"NVSHMEM has a mapping, which NCCL ignores": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.Presets = []string{"nccl", "nvshmem"}
				f.set("NVSHMEM_HCA_PE_MAPPING=mlx5_1:1:2")
			},
			variables: []string{bothInfiniBand},
			worst:     OK,
		},
	})
}

func TestTheJobsListLosesWhatCannotWork(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"a port that is down": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA=mlx5")
				f.portDown("mlx5_2")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1,mlx5_10:1"},
			worst:     Warning, text: "is narrowed",
		},
		"an adapter that was not granted": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA=mlx5_1", "RDMA_DEVICES_RDMA_STORAGE=")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1"},
			worst:     Warning, text: "does not work: mlx5_10",
		},
		"any port of such an adapter": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.addInfiniBand(3)
				f.set("NCCL_IB_HCA=mlx5_1:1,mlx5_3:2")
			},
			variables: []string{"NCCL_IB_HCA==mlx5_1:1"},
			worst:     Warning, text: "does not work: mlx5_3",
		},
		"a port that was not granted": {
			change: func(f *fixture) {
				f.useAdapterWithPorts("dual", 2)
				f.set("RDMA_PORTS_RDMA_A=dual:2", "NCCL_IB_HCA=dual")
			},
			variables: []string{"NCCL_IB_HCA==dual:2"},
			worst:     Warning, text: "does not work: dual",
		},
		"it names no adapter": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("NCCL_IB_HCA=ib0")
			},
			variables: []string{bothInfiniBand},
			worst:     Warning, text: "exec replaces the list",
		},
	})
}

func TestUCXKeepsItsInterfacesForTCP(t *testing.T) {
	run(t, []string{"ucx"}, map[string]scenario{
		"those that it names": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("UCX_NET_DEVICES=mlx5_1:1,eth0,mlx5_2,mlx5_10:1,lo")
				f.portDown("mlx5_2")
			},
			variables: []string{"UCX_NET_DEVICES=mlx5_1:1,mlx5_10:1,lo,eth0"},
			worst:     Warning, text: "is narrowed",
		},
		"but no port that is down": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.set("UCX_NET_DEVICES=mlx5_1:1,eth0,mlx5_2:1,mlx5_10:1")
				f.portDown("mlx5_2")
			},
			variables: []string{"UCX_NET_DEVICES=mlx5_1:1,mlx5_10:1,lo,eth0"},
			worst:     Warning, text: "is narrowed",
		},
		"for all, those with an address": {
			change: func(f *fixture) {
				f.useTwoPools()
				f.Interfaces["unused"] = Interface{}
				f.set("UCX_NET_DEVICES=all")
				f.portDown("mlx5_2")
			},
			variables: []string{"UCX_NET_DEVICES=mlx5_1:1,mlx5_10:1,lo,net0"},
			worst:     Warning, text: "is narrowed",
		},
	})
}

func TestAListThatIsTooLongForNCCLNamesWholeDevices(t *testing.T) {
	portsOfMany := func(count int) string {
		var entries []string
		for i := range count {
			entries = append(entries, fmt.Sprint("many:", i+1))
		}
		return strings.Join(entries, ",")
	}
	run(t, []string{"nccl", "nvshmem"}, map[string]scenario{
		"32 ports fit": {
			change:    func(f *fixture) { f.useAdapterWithPorts("many", 32) },
			variables: []string{"NCCL_IB_HCA==" + portsOfMany(32), "NVSHMEM_HCA_LIST=" + portsOfMany(32)},
			worst:     OK,
		},
		"33 ports work, and one is down": {
			change: func(f *fixture) {
				f.useAdapterWithPorts("many", 34)
				f.SetState("many", 34, fakehost.Down)
			},
			variables: []string{"NCCL_IB_HCA==many", "NVSHMEM_HCA_LIST=" + portsOfMany(33)},
			worst:     Warning, text: "port 34 is DOWN",
		},
		"the name would select a port that was not granted": {
			change: func(f *fixture) {
				f.useAdapterWithPorts("many", 34)
				f.set("RDMA_PORTS_RDMA_A=" + portsOfMany(33))
			},
			variables: []string{"NCCL_IB_HCA==" + portsOfMany(33), "NVSHMEM_HCA_LIST=" + portsOfMany(33)},
			worst:     Warning, text: "NCCL ignores all after the first 32",
		},
	})
}

func TestAPrivilegedPodWorksAfterARenameUnlessItsListHasTheOldName(t *testing.T) {
	renameInPrivilegedPod := func(f *fixture) {
		f.Rename("mlx5_0", "other")
		f.Write("/dev/kmsg", "")
	}
	run(t, []string{"nccl"}, map[string]scenario{
		"the old name": {
			change: func(f *fixture) {
				renameInPrivilegedPod(f)
				f.set("NCCL_IB_HCA==mlx5_0:1")
			},
			worst: Failure, text: "selects no device that opens",
		},
		"the new name": {
			change: func(f *fixture) {
				renameInPrivilegedPod(f)
				f.set("NCCL_IB_HCA==other:1")
			},
			worst: Warning, text: "open, but not granted: other",
		},
		"no list": {
			change: func(f *fixture) { renameInPrivilegedPod(f) },
			worst:  Warning, text: "open, but not granted: other",
		},
	})
}
