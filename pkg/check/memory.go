package check

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func (e *examination) lockedMemory() {
	// Runtimes default to 64 KiB, 8 MiB or 64 MiB. Small jobs work with the last two.
	const tooLow = 64 << 10
	const fix = `give the pool "memlock", or run as root with the capability IPC_LOCK, outside a user namespace`
	granted := e.hook()
	switch {
	case e.MayLockMemory:
		e.say(OK, "locked memory is unlimited")
	case e.LockedMemory > tooLow && granted > 0 && e.LockedMemory >= granted:
		e.say(OK, fmt.Sprintf("locked memory is limited to %g MiB, which the pool's memlock asks for", float64(e.LockedMemory)/(1<<20)))
	case e.LockedMemory <= tooLow:
		e.say(Failure, fmt.Sprintf("locked memory is limited to %d KiB, so registering memory fails with ENOMEM: %s", e.LockedMemory>>10, fix))
	default:
		e.say(Warning, fmt.Sprintf("locked memory is limited to %g MiB: if the job registers more, %s", float64(e.LockedMemory)/(1<<20), fix))
	}
}

// hook returns the largest memlock of the container's pools, and tells if the runtime has left their hook out.
func (e *examination) hook() (memlock uint64) {
	for name, value := range e.Env {
		if !strings.HasPrefix(name, config.HookPrefix) {
			continue
		}
		granted, _ := strconv.ParseUint(value, 10, 64)
		if memlock = max(memlock, granted); e.Env[config.HookApplied] == "" {
			e.say(Warning, "the pool has memlock or networks, but the container runtime has ignored its hook: turn CDI on in the runtime")
		}
	}
	return memlock
}
