package check

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestAFindingOfSeveralLibrariesIsGivenOnce(t *testing.T) {
	f := newFixture(t)
	f.Presets = config.Presets()
	f.portDown("mlx5_0")
	failures := only(f.examine(t).Findings, func(f Finding) bool { return f.Level == Failure })
	if len(failures) != 1 {
		t.Error("got", failures)
	}
}
