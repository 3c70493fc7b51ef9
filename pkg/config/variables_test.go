package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAPoolsKeysDecideItsVariables(t *testing.T) {
	for name, c := range map[string]struct {
		keys string
		// want leaves out the list of devices, which every pool sets.
		want map[string]string
	}{
		"no keys": {want: map[string]string{}},
		"a preset sets a list and its copy": {
			keys: `"envPresets": "nccl"`,
			want: map[string]string{"NCCL_IB_HCA": "={ports}", "RDMA_NCCL_LIST_RDMA_IB": "={ports}"},
		},
		"env wins over a preset": {
			keys: `"envPresets": "nccl", "env": {"NCCL_IB_HCA": "{devices}"}`,
			want: map[string]string{"NCCL_IB_HCA": "{devices}", "RDMA_NCCL_LIST_RDMA_IB": "{devices}"},
		},
		"a fixed list has no copy": {
			keys: `"env": {"NCCL_IB_HCA": "mlx5_0"}`,
			want: map[string]string{"NCCL_IB_HCA": "mlx5_0"},
		},
		"a list that leaves the pool out has no copy": {
			keys: `"env": {"NCCL_IB_HCA": "^{devices}"}`,
			want: map[string]string{"NCCL_IB_HCA": "^{devices}"},
		},
		"memlock needs the hook": {
			keys: `"memlock": "1Ki"`,
			want: map[string]string{"RDMA_HOOK_RDMA_IB": "1024"},
		},
		"networks need the hook": {
			keys: network("192.168.20.0/24", "10.20.0.0/16"),
			want: map[string]string{"RDMA_HOOK_RDMA_IB": "0"},
		},
	} {
		c.want["RDMA_DEVICES_RDMA_IB"] = "{devices}"
		if diff := cmp.Diff(c.want, poolWith(t, c.keys).Variables()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOnlyThePluginsOwnVariablesDescribeAGrant(t *testing.T) {
	p := Pool{Prefix: "example.com", Name: "ib-a"}
	for variable, want := range map[string]bool{
		"RDMA_PORTS_EXAMPLE_COM_IB_A": true,
		"RDMA_PORTS_EXAMPLE_COM_IB_B": false,
		"MY_EXAMPLE_COM_IB_A":         false,
	} {
		if got := p.DescribesGrant(variable); got != want {
			t.Errorf("%s: got %t", variable, got)
		}
	}
}
