package hook

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// newState writes a bundle whose hooks have these arguments, and returns the state of its container.
func newState(t *testing.T, pid int, hooks ...[]string) string {
	t.Helper()
	config := oci.Spec{Hooks: &oci.Hooks{}, Process: &oci.Process{Rlimits: []oci.POSIXRlimit{{Type: "RLIMIT_NOFILE"}}}}
	for _, args := range hooks {
		config.Hooks.CreateRuntime = append(config.Hooks.CreateRuntime, oci.Hook{Args: args})
	}
	data, err := json.Marshal(config)
	rig.Must(t, err)
	bundle := t.TempDir()
	rig.Must(t, os.WriteFile(filepath.Join(bundle, "config.json"), data, 0o644))
	return fmt.Sprintf(`{"pid": %d, "bundle": %q, "annotations": {"key": "value"}}`, pid, bundle)
}

func TestTheFirstCallGetsAllTasksOfThisProgram(t *testing.T) {
	const one, two = `{"memlock": 1}`, `{"memlock": 2}`
	state := newState(t, 7, []string{"/other", "hook", two}, nil, []string{"/hook", "hook", one}, []string{"/hook", "hook", two})
	for argument, wantFirst := range map[string]bool{one: true, two: false} {
		c, err := readCall("/hook", argument, strings.NewReader(state))
		rig.Must(t, err)
		expect(t, "it is the first", c.isFirst, wantFirst)
		expect(t, "the tasks", c.tasks, []grant.Task{{Memlock: 1}, {Memlock: 2}})
		expect(t, "the rest", fmt.Sprint(c.pid, c.annotations, c.limits), "7 map[key:value] [{RLIMIT_NOFILE 0 0}]")
	}
}

func TestACallThatNoRuntimeWouldMakeIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ argument, state string }{
		"no state":       {argument: "{}"},
		"no bundle":      {argument: "{}", state: `{"pid": 7, "bundle": "/absent"}`},
		"no process":     {argument: "{}", state: newState(t, 0, []string{os.Args[0], "hook", "{}"})},
		"no such hook":   {argument: "{}", state: newState(t, 7, []string{os.Args[0], "hook", `{"memlock": 1}`})},
		"a damaged task": {argument: "{", state: newState(t, 7, []string{os.Args[0], "hook", "{"})},
	} {
		err := Run(c.argument, strings.NewReader(c.state))
		expectFailure(t, err, grant.BadCall, "the hook did not get a valid call from the container runtime")
		expect(t, name+": the exit code", ExitCode(err), 10)
	}
}

func TestAProcessInTheHostsOwnMountsIsASandbox(t *testing.T) {
	state := newState(t, os.Getpid(), []string{os.Args[0], "hook", "{}"}, []string{os.Args[0], "hook", "{ }"})
	expectFailure(t, Run("{}", strings.NewReader(state)), grant.Sandboxed, "use runc or crun")
	rig.Must(t, Run("{ }", strings.NewReader(state))) // only the first call does anything

	for runtime, want := range map[string]bool{"runc": false, "crun": false, "runsc": true, "containerd-shim-kata-v2": true} {
		expect(t, runtime, isSandbox([]string{runtime}), want)
	}
}
