package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// highestMemlock returns the task that asks for the most locked memory. A container can have several pools.
func highestMemlock(tasks []grant.Task) grant.Task {
	return slices.MaxFunc(tasks, func(a, b grant.Task) int { return cmp.Compare(a.Memlock, b.Memlock) })
}

// raiseMemlock raises the limit of the container, and that of containerd's shim, from which "kubectl exec" inherits.
func (c call) raiseMemlock(least uint64) error {
	if err := c.checkOwnLimit(least); err != nil {
		return err
	}
	if err := raiseLimit(c.pid, least); err != nil {
		return err
	}
	shim := parentOf(os.Getppid())
	if !c.isOwnShim(commandOf(shim)) {
		return nil
	}
	return raiseLimit(shim, least)
}

// checkOwnLimit refuses a container whose config has a lower limit. runc would apply that after the hook, and say nothing.
func (c call) checkOwnLimit(least uint64) error {
	for _, own := range c.limits {
		if own.Type == "RLIMIT_MEMLOCK" && own.Soft < least {
			return &failure{
				cause: grant.LimitOverridden,
				fact:  fmt.Sprintf("the runtime sets its own limit of %d bytes on locked memory, which overrides the pool's memlock", own.Soft),
				fix:   "raise or remove that limit",
			}
		}
	}
	return nil
}

// isOwnShim reports whether a command line is that of a shim of containerd which serves only this pod.
func (c call) isOwnShim(command []string) bool {
	_, mayCollide := c.annotations["io.containerd.runc.v2.group"]
	if mayCollide || !strings.HasPrefix(command[0], "containerd-shim") {
		return false
	}
	sandbox := c.annotations["io.kubernetes.cri.sandbox-id"]
	return sandbox != "" && flagValue(command, "-id") == sandbox
}

// flagValue returns the word after a flag, or "".
func flagValue(command []string, flag string) string {
	i := slices.Index(command, flag)
	if i < 0 || i+1 == len(command) {
		return ""
	}
	return command[i+1]
}

// raiseLimit never lowers a limit.
func raiseLimit(pid int, least uint64) error {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, nil, &limit)
	if err == nil {
		raised := unix.Rlimit{Cur: max(limit.Cur, least), Max: max(limit.Max, least)}
		err = unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, &raised, nil)
	}
	if err == nil {
		return nil
	}
	fact := "cannot raise the limit on locked memory: " + err.Error()
	if errors.Is(err, fs.ErrPermission) {
		return &failure{cause: grant.LimitRefused, fact: fact, fix: "give the container runtime the capability SYS_RESOURCE"}
	}
	return &failure{cause: grant.BadCall, fact: fact} // the container has ended
}
