package check

import (
	"fmt"
)

func (pod Pod) lockedMemory() Finding {
	// Runtimes default to 64 KiB, 8 MiB or 64 MiB. Small jobs work with the last two.
	const tooLow = 64 << 10
	const fix = "set LimitMEMLOCK=infinity in the container runtime's systemd unit, or run as root with the capability IPC_LOCK, outside a user namespace"
	switch {
	case pod.MayLockMemory:
		return Finding{OK, "locked memory is unlimited"}
	case pod.LockedMemory <= tooLow:
		return Finding{Failure, fmt.Sprintf("locked memory is limited to %d KiB, so registering memory fails and NCCL falls back to TCP: %s",
			pod.LockedMemory>>10, fix)}
	}
	return Finding{Warning, fmt.Sprintf("locked memory is limited to %d MiB: if the job registers more, %s", pod.LockedMemory>>20, fix)}
}
