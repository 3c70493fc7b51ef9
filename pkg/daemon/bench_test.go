package daemon_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// BenchmarkAllocate has both ends of the call in one process, for a profile.
func BenchmarkAllocate(b *testing.B) {
	r := simnode.New(b, 8)
	r.Configure(simnode.Entry("ib", 1000, ""))
	r.Start()
	r.AwaitSlots("ib", 1000, 1000)
	for b.Loop() {
		_, err := r.Kubelet.Allocate("rdma/ib", "0")
		rig.Must(b, err)
	}
}
