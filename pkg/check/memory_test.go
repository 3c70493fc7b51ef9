package check

import "testing"

func TestLockedMemoryIsJudgedByItsLimitAndThePoolsMemlock(t *testing.T) {
	run(t, nil, map[string]scenario{
		"unlimited": {
			worst: OK, text: "locked memory is unlimited",
		},
		"64 KiB": {
			change: func(f *fixture) { f.limitLockedMemory(64 * kib) },
			worst:  Failure, text: `64 KiB, so registering memory fails with ENOMEM: give the pool "memlock"`,
		},
		"64 MiB": {
			change: func(f *fixture) { f.limitLockedMemory(64 * mib) },
			worst:  Warning, text: "64 MiB",
		},
		"as much as memlock": {
			change: func(f *fixture) {
				f.limitLockedMemory(1024 * mib)
				f.set("RDMA_HOOK_RDMA_A=1073741824", "RDMA_CDI_HOOK=1")
			},
			worst: OK, text: "1024 MiB",
		},
		"less than the largest memlock": {
			change: func(f *fixture) {
				f.limitLockedMemory(64 * mib)
				f.set("RDMA_HOOK_RDMA_A=1073741824", "RDMA_HOOK_RDMA_B=1000000", "RDMA_CDI_HOOK=1")
			},
			worst: Warning, text: "64 MiB",
		},
		"an ignored hook": {
			change: func(f *fixture) { f.set("RDMA_HOOK_RDMA_A=0") },
			worst:  Failure, text: "has ignored its hook",
		},
		"an ignored memlock on InfiniBand": {
			change: func(f *fixture) { f.useInfiniBand(); f.set("RDMA_HOOK_RDMA_A=1024") },
			worst:  Failure, text: "has ignored its hook",
		},
		"networks alone ask nothing of the hook on InfiniBand": {
			change: func(f *fixture) { f.useInfiniBand(); f.set("RDMA_HOOK_RDMA_A=0") },
			worst:  OK, never: "hook",
		},
	})
}
