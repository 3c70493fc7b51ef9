package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAPoolDefinesTheCDINamesOfBothModes(t *testing.T) {
	const name = grant.DeviceKind + "=rdma_ib"
	files := map[string][]string{}
	for _, definition := range settledPool(t, `"deviceFiles": "uverbs"`, activeHost(2)).Definitions() {
		files[definition.Name] = definition.Files
	}
	expect(t, "the files by name", files, map[string][]string{
		name:         {"uverbs0", "uverbs1"},
		name + ":k0": {"uverbs0"},
		name + ":k1": {"uverbs1"},
	})

	whole := allocate(t, settledPool(t, "", activeHost(2)), "0")
	expect(t, "the names for allDevices", whole.CDINames(), []string{name})
	one := allocate(t, settledPool(t, perDevice, activeHost(2)), "k1-0")
	expect(t, "the names for perDevice", one.CDINames(), []string{name + ":k1"})
}

func TestAnEmptyPoolHasNoCDIName(t *testing.T) {
	p := settledPool(t, memlock, hostWith())
	expect(t, "the number of definitions", len(p.Definitions()), 0)
	expect(t, "the hook's names", p.HookNames(), nil)
}

// A runtime refuses to start a container that has a CDI name which no spec defines.
func TestAGrantHasNoCDINameThatWouldGiveNoFile(t *testing.T) {
	const onlyIssm = `"deviceFiles": "issm", `
	withoutIssm := withoutFile(rdma.Issm)

	whole := settledPool(t, onlyIssm, activeHost(1, withoutIssm))
	expect(t, "the names for allDevices", allocate(t, whole, "0").DeviceNames, nil)

	each := settledPool(t, onlyIssm+perDevice, hostWith(active("mlx5_0", withoutIssm), active("mlx5_1")))
	got := allocate(t, each, "k0-0", "k1-0").DeviceNames
	expect(t, "the names for perDevice", got, []string{grant.DeviceKind + "=rdma_ib:k1"})
}
