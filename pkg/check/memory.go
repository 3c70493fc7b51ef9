package check

import (
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// checkLockedMemory tells whether the job can lock enough memory. RDMA locks all memory that the job registers.
func (pod Pod) checkLockedMemory() []Finding {
	// Runtimes default to 64 KiB, 8 MiB or 64 MiB. Small jobs work with the last two.
	const tooLow = 64 * kib
	const fix = `give the pool "memlock", or run as root with the capability IPC_LOCK, outside a user namespace`
	limit := pod.LockedMemory
	limitMiB := float64(limit) / mib
	memlock := slices.Max(append(pod.memlocksOfHooks(), 0))
	switch {
	case pod.MayLockMemory:
		return []Finding{okf("locked memory is unlimited")}
	case limit <= tooLow:
		return []Finding{failuref(
			"locked memory is limited to %d KiB, so registering memory fails with ENOMEM: %s", limit/kib, fix)}
	case memlock > 0 && limit >= memlock:
		return []Finding{okf("locked memory is limited to %g MiB, which the pool's memlock asks for", limitMiB)}
	}
	return []Finding{warningf("locked memory is limited to %g MiB: if the job registers more, %s", limitMiB, fix)}
}

// checkHook fails if the container needs the hook, and the runtime has not run it.
func (e *examination) checkHook() []Finding {
	memlocks := e.memlocksOfHooks()
	if len(memlocks) == 0 || e.Env[config.HookApplied] != "" {
		return nil
	}
	// The release 3488db8 gives InfiniBand ports no CDI name from a pool that has only networks, so such a pod has no hook to miss.
	hasEthernet := slices.ContainsFunc(e.ports, func(p *port) bool { return !p.isInfiniBand() })
	if slices.Max(memlocks) == 0 && !hasEthernet {
		return nil
	}
	return []Finding{failuref("the pool has memlock or networks, but the container runtime has ignored its hook: " +
		"turn CDI on in the runtime")}
}

// memlocksOfHooks returns the memlock of each pool that uses the hook. It is 0 for a pool that has only networks.
func (pod Pod) memlocksOfHooks() []uint64 {
	var memlocks []uint64
	for name, value := range pod.Env {
		if strings.HasPrefix(name, config.HookPrefix) {
			memlock, _ := strconv.ParseUint(value, 10, 64)
			memlocks = append(memlocks, memlock)
		}
	}
	return memlocks
}
