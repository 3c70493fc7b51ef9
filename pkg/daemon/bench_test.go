package daemon

import "testing"

// BenchmarkAllocate has both ends of the call in one process, for a profile.
func BenchmarkAllocate(b *testing.B) {
	r := newRig(b, 8)
	r.configure(entry("ib", 1000, ""))
	r.start()
	r.awaitSlots("ib", 1000, 1000)
	for b.Loop() {
		_, err := r.kubelet.Allocate("rdma/ib", "0")
		must(b, err)
	}
}
