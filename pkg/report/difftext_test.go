package report

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

func TestTextOfADiff(t *testing.T) {
	small := &Offer{AllocationMode: "allDevices", RDMAHcaMax: 3, HealthySlots: 3, Devices: []string{"mlx5_0"}}
	other := &Offer{
		AllocationMode: "perDevice",
		APIs:           []config.API{config.DRA},
		NUMAHints:      true,
		RDMAHcaMax:     4,
		UnhealthySlots: 4,
		Cause:          pool.TooFewDevices,
		Problem:        "too few",
		Devices:        []string{"mlx5_1"},
		Files:          []string{"uverbs1"},
		Variables:      map[string]string{"B": "2", "A": "1"},
		Rules:          map[string]string{"memlock": "1"},
	}
	for name, c := range map[string]struct {
		diff Diff
		want string
	}{
		"no change": {want: `
Nothing would change on this node.
`},
		"a setting, on one of several nodes": {diff: Diff{Node: "worker", Settings: []string{"-a=1", "+a=2"}}, want: `
== worker
settings      -a=1 +a=2
`},
		"a new pool": {diff: Diff{Pools: []Change{{Resource: "rdma/ib", After: small}}}, want: `
rdma/ib is added
  slots       0 of 0 healthy -> 3 of 3 healthy
  devices     +mlx5_0
`},
		"a removed pool": {
			diff: Diff{Pools: []Change{{Resource: "rdma/ib", Before: small}}, Stranded: []string{"rdma/ib"}},
			want: `
rdma/ib is removed
  slots       3 of 3 healthy -> 0 of 0 healthy
  devices     -mlx5_0
warn  the containers of pods that hold rdma/ib could not restart: keep the pool until those pods
      have ended
`},
		"a change of every part": {
			diff: Diff{Pools: []Change{{Resource: "rdma/ib", Before: small, After: other, Warnings: []string{"a new one"}}}, Emptied: []string{"rdma/ib"}},
			want: `
rdma/ib changes
  slots       3 of 3 healthy -> 0 of 4 healthy
  mode        allDevices -> perDevice
  rdmaHcaMax  3 -> 4
  numaHints   false -> true
  apis        [] -> [dra]
  rules       +memlock=1
  problem     too few
  devices     -mlx5_0 +mlx5_1
  files       +uverbs1
  variables   +A=1 +B=2
  warning     a new one
FAIL  rdma/ib would lose all of its healthy slots: if you want that, add --may-empty rdma/ib
`},
	} {
		t.Run(name, func(t *testing.T) { expectEqual(t, "\n"+c.diff.Text(), c.want) })
	}
}
