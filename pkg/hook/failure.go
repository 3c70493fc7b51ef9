package hook

import (
	"errors"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// A failure is an error that stops the container.
type failure struct {
	cause grant.HookCause
	// fact tells what went wrong. fix tells what to do about it, and may be empty.
	fact, fix string
	// names are the CDI names of the tasks that have failed.
	names []string
}

func (f *failure) Error() string {
	if f.fix == "" {
		return f.fact
	}
	return f.fact + ": " + f.fix
}

// failureOf returns an error as the failure of the tasks with these CDI names, unless it names its tasks already.
// An error without a cause of its own is one of the kernel.
func failureOf(err error, names ...string) *failure {
	f := failure{cause: grant.KernelRefused, fact: err.Error()}
	if known, isKnown := errors.AsType[*failure](err); isKnown {
		f = *known
	}
	if f.names == nil {
		f.names = names
	}
	return &f
}

// exitCodes are all that crun shows of a failure. The manual lists them.
var exitCodes = map[grant.HookCause]int{
	grant.BadCall:         10,
	grant.Sandboxed:       11,
	grant.LimitOverridden: 12,
	grant.LimitRefused:    13,
	grant.NoParent:        14,
	grant.ParentBusy:      15,
	grant.NoAddress:       16,
	grant.NoGID:           17,
	grant.GIDsOfHost:      17,
	grant.NoIPVLAN:        18,
	grant.KernelRefused:   18,
	grant.WrongMode:       19,
	grant.SubnetInUse:     20,
	grant.NoCarrier:       21,
}

// ExitCode tells the cause of an error of [Run].
func ExitCode(err error) int { return exitCodes[failureOf(err).cause] }
