// Package hook is the OCI createRuntime hook, which gives a container its locked memory and its RoCE interfaces.
//
// It runs as root on the host, and trusts only its arguments, the runtime and the kernel. Its work has three steps:
//
//	observe.go  reads the facts about the host and the pod
//	plan.go     decides from those facts, with links.go and routing.go, and does no I/O
//	apply.go    tells the kernel, with address.go, claim.go, attach.go and gateway.go
//
// It runs again for each container of a pod, and at each restart. It then mends what the pod has.
package hook

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/vishvananda/netns"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// patience bounds the waits for an address and for a GID. It is well within the timeout in the CDI spec.
const patience = 20 * time.Second

// Run does the tasks of one container. argument is a [grant.Task] as JSON, and state has the container's state.
//
// The runtime calls the hook once for each task, in turn. The first call does them all, so
// that the interfaces are made in parallel, and fail together. The other calls do nothing.
func Run(argument string, state io.Reader) error {
	c, err := readCall(os.Args[0], argument, state)
	if err != nil {
		return &failure{cause: grant.BadCall, fact: "the hook did not get a valid call from the container runtime: " + err.Error()}
	}
	if !c.isFirst {
		return nil
	}
	succeeded, failed := c.do(time.Now().Add(patience))
	recordErr := record(filepath.Dir(os.Args[0]), succeeded, failed, time.Now())
	if failed == nil {
		return nil // a full disk must not stop a container
	}
	if recordErr != nil {
		return fmt.Errorf("%w. The plugin will not learn of this: %w", failed, recordErr)
	}
	return failed
}

// do returns the CDI names of the tasks that have succeeded, and the failure that stops the container, or nil.
func (c call) do(deadline time.Time) (succeeded []string, failed *failure) {
	if isSandbox(commandOf(os.Getppid())) || sharesNamespace(c.pid, "mnt") {
		return nil, &failure{
			cause: grant.Sandboxed, names: []string{c.tasks[0].Name},
			fact: "the pool's memlock and networks do not work in a sandbox, such as Kata or gVisor",
			fix:  "use runc or crun, or another pool",
		}
	}

	memlock := highestMemlock(c.tasks)
	if memlock.Memlock > 0 {
		if err := c.raiseMemlock(memlock.Memlock); err != nil {
			return nil, failureOf(err, memlock.Name)
		}
		succeeded = append(succeeded, memlock.Name)
	}

	requests := requestsOf(c.tasks)
	if len(requests) == 0 || sharesNamespace(c.pid, "net") {
		return succeeded, nil
	}
	connected, err := connect(c.pid, requests, deadline)
	if err != nil {
		return succeeded, failureOf(err, requests[0].names...)
	}
	return append(succeeded, connected...), nil
}

// connect gives a pod all the interfaces that it lacks, or none of them. It returns the CDI names of the new ones.
func connect(pid int, requests []request, deadline time.Time) ([]string, error) {
	host, err := netns.Get()
	if err != nil {
		return nil, fmt.Errorf("open the host's network: %w", err)
	}
	defer host.Close()
	pod, err := netns.GetFromPid(pid)
	if err != nil {
		return nil, &failure{cause: grant.BadCall, fact: "cannot open the pod's network: " + err.Error()}
	}
	defer pod.Close()

	facts, err := observe(requests, host, pod)
	if err != nil {
		return nil, err
	}
	p, err := makePlan(requests, facts)
	if err != nil {
		return nil, err
	}
	if err := apply(p, pod, facts.pod, deadline); err != nil {
		return nil, err
	}
	return p.names(), nil
}
