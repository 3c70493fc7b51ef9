package grant

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAUnionHasEachAdapterOnceWithAllOfItsPorts(t *testing.T) {
	first := []Adapter{{Name: "mlx5_2", Ports: []int{2}}, {Name: "mlx5_10", Ports: []int{1}}}
	second := []Adapter{{Name: "mlx5_2", Ports: []int{1, 2}}, {Name: "mlx5_3", Ports: []int{1}}}
	got := Expand("{devices} ={ports}", Union(first, second))
	if want := "mlx5_2,mlx5_3,mlx5_10 =mlx5_2:1,mlx5_2:2,mlx5_3:1,mlx5_10:1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := Expand("{ports}", first); got != "mlx5_2:2,mlx5_10:1" {
		t.Errorf("the first list has become %s", got)
	}
}

func TestVariablesDescribeEachGrant(t *testing.T) {
	got := Describe(map[string]string{
		"RDMA_DEVICES_RDMA_IB":                         "mlx5_0,mlx5_1",
		"RDMA_PORTS_RDMA_IB":                           "mlx5_0:2,mlx5_1:2",
		"RDMA_NCCL_LIST_RDMA_IB":                       "=mlx5_0:2,mlx5_1:2",
		"RDMA_REQUESTED_RDMA_IB":                       "3",
		"RDMA_DEVICES_CLAIM_0123456789ABCDEF_1_RDMA_A": "mlx5_2",
		"RDMA_DEVICES_RDMA_EMPTY":                      "",
		"PATH":                                         "/bin",
	})
	want := []Description{
		{Pool: "CLAIM_0123456789ABCDEF_1_RDMA_A", Devices: []string{"mlx5_2"}, Ports: []string{}, Lists: map[string]string{}},
		{
			Pool: "RDMA_IB", Devices: []string{"mlx5_0", "mlx5_1"}, Ports: []string{"mlx5_0:2", "mlx5_1:2"},
			Lists: map[string]string{"nccl": "=mlx5_0:2,mlx5_1:2"}, Requested: 3,
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	if !got[0].IsOf("rdma/a") || !got[1].IsOf("rdma/ib") || got[1].IsOf("rdma/a") {
		t.Error("a grant is taken for another pool's")
	}
}
