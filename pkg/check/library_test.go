package check

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestEachLibraryReadsItsOwnSettings(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"the job's file": {
			change: func(f *fixture) {
				f.set("NCCL_CONF_FILE=my.conf")
				f.Write("/my.conf", "NCCL_IB_GID_INDEX=9")
			},
			variables: []string{firstRoCE},
			worst:     Warning, text: "picks no GID",
		},
		"the variable wins over a file": {
			change: func(f *fixture) {
				f.set("NCCL_IB_GID_INDEX=7")
				f.Write("/etc/nccl.conf", "NCCL_IB_GID_INDEX=9")
			},
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"a comment in a file": {
			change:    func(f *fixture) { f.Write("/home/.nccl.conf", "# NCCL_IB_GID_INDEX=9") },
			variables: []string{"NCCL_IB_GID_INDEX=7", firstRoCE},
			worst:     OK,
		},
		"a setting of UCX leaves the others alone": {
			change: func(f *fixture) {
				f.Presets = config.Presets()
				f.Write("/etc/ucx/ucx.conf", "UCX_IB_ROCE_SUBNETS=^10.7.0.0/16")
			},
			variables: []string{
				"MC_GID_INDEX=7", "MC_TE_FILTERS=mlx5_0", "NCCL_IB_GID_INDEX=7", firstRoCE,
				"NVSHMEM_HCA_LIST=mlx5_0:1", "NVSHMEM_IB_GID_INDEX=7", "UCX_NET_DEVICES=mlx5_0:1,lo",
			},
			worst: OK,
		},
	})
}

func TestAListSelectsAsItsLibraryReadsIt(t *testing.T) {
	for _, c := range []struct {
		preset, list string
		// selects is about port 2 of mlx5_10.
		selects bool
	}{
		{preset: "nccl", list: "mlx5_1", selects: true},
		{preset: "nccl", list: "=mlx5_1", selects: false},
		{preset: "nccl", list: "^=mlx5_1", selects: true},
		{preset: "nccl", list: "^mlx5", selects: false},
		{preset: "nccl", list: "mlx5_10:1", selects: false},
		{preset: "nccl", list: "ib0,mlx5_10:2:1", selects: true},
		{preset: "nccl", list: "all", selects: false},
		{preset: "ucx", list: "all", selects: true},
		{preset: "ucx", list: "mlx5_1", selects: false},
	} {
		if got := libraries[c.preset].parseList(c.list).selects("mlx5_10", 2); got != c.selects {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
