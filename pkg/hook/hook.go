// Package hook is the OCI createRuntime hook, which gives a container its locked memory and its RoCE interfaces.
//
// It runs as root on the host. It trusts only its argument and the runtime, keeps
// no state, and changes nothing when it runs again for the same pod.
package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// A cause is also the exit code, which is all that crun shows. The manual lists them.
type cause int

const (
	badCall cause = 10 + iota
	sandboxed
	limitOverridden
	limitRefused
	noParent
	macvlanParent
	noAddress
	noGID
	linkRefused
)

type failure struct {
	cause
	error
}

// ExitCode tells the cause of an error of [Run].
func ExitCode(err error) int {
	f := failure{cause: linkRefused}
	errors.As(err, &f)
	return int(f.cause)
}

// A container is what the runtime tells. Decoding only these parts keeps a start quick.
type container struct {
	oci.State `json:"-"`

	Hooks   oci.Hooks `json:"hooks"`
	Process struct {
		Rlimits []oci.POSIXRlimit `json:"rlimits"`
	} `json:"process"`
}

// Run takes a [grant.Task] as JSON, and the container's state.
//
// The runtime calls the hook once for each task, in turn. The first call does them all,
// so that the rails are made in parallel, and fail together. The other calls do nothing.
func Run(argument string, state io.Reader) error {
	c, arguments, err := read(argument, state)
	if err != nil {
		return failure{badCall, fmt.Errorf("it was not called by a runtime, as its CDI spec says: %w", err)}
	} else if argument != arguments[0] {
		return nil
	}
	var memlock uint64
	var rails []grant.Interface
	for _, argument := range arguments {
		var task grant.Task
		if err := json.Unmarshal([]byte(argument), &task); err != nil {
			return failure{badCall, fmt.Errorf("its task cannot be read: %w", err)}
		}
		// Two pools can have the same adapter.
		if r := task.Interface; r != nil && !slices.ContainsFunc(rails, func(other grant.Interface) bool { return other.Parent == r.Parent && other.Network == r.Network }) {
			rails = append(rails, *r)
		}
		memlock = max(memlock, task.Memlock)
	}
	if runtime := commandOf(os.Getppid()); sharesNamespace(c.Pid, "mnt") || strings.Contains(runtime[0], "runsc") || strings.Contains(runtime[0], "kata") {
		return failure{sandboxed, errors.New("the pool's memlock and networks cannot reach a sandbox, as of Kata or gVisor: use runc or crun, or another pool")}
	}
	if err := c.raiseMemlock(memlock); err != nil || sharesNamespace(c.Pid, "net") {
		return err
	}
	return connect(c.Pid, rails)
}

// read also returns the argument of each call that the runtime makes to this program.
func read(argument string, state io.Reader) (c container, arguments []string, err error) {
	if err := json.NewDecoder(state).Decode(&c.State); err != nil {
		return c, nil, err
	}
	data, err := os.ReadFile(filepath.Join(c.Bundle, "config.json"))
	if err = cmp.Or(err, json.Unmarshal(data, &c)); err != nil {
		return c, nil, err
	}
	for _, h := range c.Hooks.CreateRuntime {
		if len(h.Args) == len(os.Args) && h.Args[0] == os.Args[0] {
			arguments = append(arguments, h.Args[len(h.Args)-1])
		}
	}
	if c.Pid <= 0 || !slices.Contains(arguments, argument) {
		return c, nil, errors.New("the container has no process, or no such hook")
	}
	return c, arguments, nil
}

func sharesNamespace(pid int, kind string) bool {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	ours, _ := os.Readlink("/proc/self/ns/" + kind)
	return err == nil && theirs == ours
}

// commandOf has at least one word, which is the program's base name.
func commandOf(pid int) []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // a process that is gone has none
	words := strings.Split(string(line), "\x00")
	words[0] = filepath.Base(words[0])
	return words
}
