package check

import (
	"fmt"
)

func (e *examination) lockedMemory() {
	// Runtimes default to 64 KiB, 8 MiB or 64 MiB. Small jobs work with the last two.
	const tooLow = 64 << 10
	const fix = "set LimitMEMLOCK=infinity in the container runtime's systemd unit, or run as root with the capability IPC_LOCK, outside a user namespace"
	switch {
	case e.MayLockMemory:
		e.say(OK, "locked memory is unlimited")
	case e.LockedMemory <= tooLow:
		e.say(Failure, fmt.Sprintf("locked memory is limited to %d KiB, so registering memory fails with ENOMEM: %s", e.LockedMemory>>10, fix))
	default:
		e.say(Warning, fmt.Sprintf("locked memory is limited to %g MiB: if the job registers more, %s", float64(e.LockedMemory)/(1<<20), fix))
	}
}
