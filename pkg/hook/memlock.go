package hook

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// raiseMemlock never lowers a limit.
func (c container) raiseMemlock(least uint64) error {
	if least == 0 {
		return nil
	}
	for _, own := range c.Process.Rlimits {
		if own.Type == "RLIMIT_MEMLOCK" && own.Soft < least { // runc would apply it after us
			return failure{limitOverridden, fmt.Errorf("the runtime sets its own limit of %d bytes on locked memory, which overrides the pool's memlock: raise or remove that", own.Soft)}
		}
	}
	for _, pid := range append([]int{c.Pid}, c.ownShim()...) {
		var limit unix.Rlimit
		err := unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, nil, &limit)
		if err == nil {
			err = unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: max(limit.Cur, least), Max: max(limit.Max, least)}, nil)
		}
		if err != nil {
			return failure{limitRefused, fmt.Errorf("cannot raise the limit on locked memory: does the runtime have SYS_RESOURCE? %w", err)}
		}
	}
	return nil
}

// ownShim returns containerd's shim, from which "kubectl exec" inherits, if that serves only this pod.
func (c container) ownShim() []int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", os.Getppid())) // without it there is no shim to find
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var pid int
	_, _ = fmt.Sscan(rest, &pid)
	command, sandbox := commandOf(pid), c.Annotations["io.kubernetes.cri.sandbox-id"]
	_, shared := c.Annotations["io.containerd.runc.v2.group"]
	if i := slices.Index(command, "-id"); shared || sandbox == "" || i < 0 || !strings.HasPrefix(command[0], "containerd-shim") || slices.Index(command, sandbox) != i+1 {
		return nil
	}
	return []int{pid}
}
