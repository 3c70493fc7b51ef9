package hook

import (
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
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hookturn"
)

// A call is what the runtime tells about a container.
type call struct {
	pid         int
	annotations map[string]string
	// limits are those that the runtime sets itself.
	limits []oci.POSIXRlimit
	// tasks are those of all calls that the runtime makes to this program. isFirst tells that this call is for the first.
	tasks   []grant.Task
	isFirst bool
}

// bundleConfig has the parts of a container's config.json that the hook needs. Decoding only these keeps a start quick.
type bundleConfig struct {
	Hooks struct {
		CreateRuntime []hookturn.Hook `json:"createRuntime"`
	} `json:"hooks"`
	Process struct {
		Rlimits []oci.POSIXRlimit `json:"rlimits"`
	} `json:"process"`
}

// readCall reads the container's state, and the config.json to which that leads. program is the hook's own path.
func readCall(program, argument string, stateInput io.Reader) (call, error) {
	var state oci.State
	if err := json.NewDecoder(stateInput).Decode(&state); err != nil {
		return call{}, err
	}
	data, err := os.ReadFile(filepath.Join(state.Bundle, "config.json"))
	if err != nil {
		return call{}, err
	}
	var config bundleConfig
	if err := json.Unmarshal(data, &config); err != nil {
		return call{}, err
	}

	arguments := hookturn.Tasks(program, config.Hooks.CreateRuntime)
	if state.Pid <= 0 || !slices.Contains(arguments, argument) {
		return call{}, errors.New("the container has no process, or no such hook")
	}
	tasks := make([]grant.Task, len(arguments))
	for i, text := range arguments {
		if err := json.Unmarshal([]byte(text), &tasks[i]); err != nil {
			return call{}, fmt.Errorf("its task cannot be read: %w", err)
		}
	}
	return call{
		pid:         state.Pid,
		annotations: state.Annotations,
		limits:      config.Process.Rlimits,
		tasks:       tasks,
		isFirst:     argument == arguments[0],
	}, nil
}

// isSandbox reports whether a command line is that of a runtime whose containers are not processes of the host.
func isSandbox(runtime []string) bool {
	return strings.Contains(runtime[0], "runsc") || strings.Contains(runtime[0], "kata")
}

// sharesNamespace reports whether a process is in one of the hook's own namespaces, such as "net".
func sharesNamespace(pid int, kind string) bool {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	ours, _ := os.Readlink("/proc/self/ns/" + kind)
	return err == nil && theirs == ours
}

// commandOf returns the command line of a process. It has at least one word, which is the program's base name.
func commandOf(pid int) []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // a process that is gone has none
	words := strings.Split(string(line), "\x00")
	words[0] = filepath.Base(words[0])
	return words
}

// parentOf returns the PID of a process's parent, or 0 if the process is gone.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}
