package check

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAPoolThatWasNotGrantedIsAnError(t *testing.T) {
	for _, c := range []struct {
		variable, pool string
		isGranted      bool
	}{
		{variable: "RDMA_DEVICES_RDMA_A", pool: "a", isGranted: true},
		{variable: "RDMA_DEVICES_RDMA_A", pool: "rdma/a", isGranted: true},
		{variable: "RDMA_DEVICES_RDMA_A", pool: "rdma/b"},
		{variable: "RDMA_DEVICES_EXAMPLE_COM_A", pool: "example.com/a", isGranted: true},
		{variable: "RDMA_DEVICES_EXAMPLE_COM_A", pool: "a"},
		{variable: "RDMA_DEVICES_CLAIM_0123456789ABCDEF_0_RDMA_A", pool: "a", isGranted: true},
	} {
		f := newFixture(t)
		f.Env = map[string]string{c.variable: "mlx5_0"}
		_, err := Examine(f.Pod, Demands{Pools: []string{c.pool}})
		if (err == nil) != c.isGranted {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestThePortsOfAnAcceleratorNeedAGrant(t *testing.T) {
	accelerator := rdma.Device{Name: "hbl_0", Kind: rdma.Accelerator}
	if grantsIn(nil).allowPort(accelerator, 1) {
		t.Error("a process that knows of no grant may use them")
	}
	if !grantsIn(map[string]string{"RDMA_DEVICES_RDMA_A": "hbl_0"}).allowPort(accelerator, 1) {
		t.Error("a grant does not give them")
	}
}
