package check

import "testing"

func TestSHARPNeedsAUmadFile(t *testing.T) {
	run(t, nil, map[string]scenario{
		"on without umad": {
			change: func(f *fixture) {
				f.Write("/etc/nccl.conf", "NCCL_COLLNET_ENABLE=1")
				f.Delete("/dev/infiniband/umad0")
			},
			worst: Warning, text: "NCCL_COLLNET_ENABLE turns SHARP on",
		},
		"off without umad": {
			change: func(f *fixture) {
				f.set("NCCL_COLLNET_ENABLE=0")
				f.Delete("/dev/infiniband/umad0")
			},
			worst: OK,
		},
		"on with umad": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.set("NCCL_COLLNET_ENABLE=1")
			},
			worst: OK, text: "rdma_cm opens",
		},
	})
}
