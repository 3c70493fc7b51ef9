package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	plainName     = "k8s-rdma-shared-dp"
	draName       = "k8s-rdma-shared-dra"
	defaultConfig = "../../configs/default.json"
)

// draProgram stands in for the binary with DRA, whose libraries would make these tests slow to build.
// It cannot serve, and its classes command prints what it was asked for.
var draProgram = Program{
	Name:    draName,
	Version: "v1.2.3",
	DRA:     func(*kubelet.Kubelet, *node.Client, *cdi.Folder, *slog.Logger) daemon.FrontEnd { return nil },
	Classes: func(c *config.Config, options ClassOptions) (string, error) {
		if options.GPUs > 8 {
			return "", errors.New("too many GPUs")
		}
		return fmt.Sprintf("classes of %v, for %d GPUs of %s\n", c.Resources(), options.GPUs, options.GPUClass), nil
	},
}

// TestMain lets the tests run both programs by their names.
func TestMain(m *testing.M) {
	// The programs inherit this. The race detector would otherwise sleep for a second at each exit.
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE"))
	testscript.Main(m, map[string]func(){
		plainName: Program{Name: plainName}.Main,
		draName:   draProgram.Main,
	})
}

// TestScripts runs the scripts in testdata. Each is named after the file that it tests, and has a
// simulated host in the folder "host". UPDATE=1 rewrites the outputs that the scripts expect.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE") != "",
		Deadline:            time.Now().Add(3 * rig.Patience), // ends a daemon that starts by mistake
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", os.Getenv("GORACE"))
			makeScriptHost(filepath.Join(env.WorkDir, "host"))
			return nil
		},
	})
}

// makeScriptHost makes a host with three InfiniBand adapters, of which mlx5_2 is not active, and one Ethernet adapter.
func makeScriptHost(root string) {
	h := fakehost.New(root)
	h.Add(fakehost.GPUNode(4)[:3]...)
	h.SetState("mlx5_2", 1, fakehost.Init)
	h.Add(fakehost.Adapter{
		Name:     "irdma0",
		PCI:      "0000:b5:00.0",
		ID:       "8086:159b",
		Driver:   "ice",
		NUMANode: -1,
		NoUmad:   true,
		Ports: []fakehost.Port{
			{Layer: fakehost.Ethernet, Netdev: "ens801f0np0"},
			{Layer: fakehost.Ethernet, Netdev: "ens801f1np1", State: fakehost.Down},
		},
	})
	h.Bond("bond0", "ens801f0np0")
	h.Stack("bond0.100", "bond0")
}

// newHost returns a simulated host with that many InfiniBand adapters.
func newHost(t *testing.T, adapters int) *fakehost.Host {
	t.Helper()
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(adapters)...)
	return h
}

// startKubelet runs a stand-in for kubelet until the test ends.
func startKubelet(t *testing.T, h *fakehost.Host) *fakekubelet.Kubelet {
	t.Helper()
	k := &fakekubelet.Kubelet{HostRoot: h.Root}
	k.Start()
	t.Cleanup(k.Stop)
	return k
}

// startPlugin runs the daemon until the test ends, and shows its log if the test fails.
func startPlugin(t *testing.T, flags ...string) *rig.Process {
	t.Helper()
	plugin := rig.Start(plainName, flags...)
	t.Cleanup(func() {
		_ = plugin.Stop(syscall.SIGKILL)
		if t.Failed() {
			t.Log(plugin.Log)
		}
	})
	return plugin
}

func awaitLog(t *testing.T, plugin *rig.Process, text string) {
	t.Helper()
	rig.Await(t, text, func() bool { return plugin.Log.Count(text) > 0 })
}

// runCommand runs the program to its end, and returns both of its outputs.
// Each run of spaces and newlines becomes one space, so that the wrapping of lines does not matter.
func runCommand(t *testing.T, args ...string) (string, error) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), plainName, args...).CombinedOutput()
	return strings.Join(strings.Fields(string(output)), " "), err
}

// expectOutput fails the test unless the program succeeds, and prints each of the texts.
func expectOutput(t *testing.T, args []string, texts ...string) {
	t.Helper()
	output, err := runCommand(t, args...)
	for _, text := range texts {
		if err != nil || !strings.Contains(output, text) {
			t.Errorf("want %q, and it ends with %v after printing: %s", text, err, output)
		}
	}
}

// expectError fails the test unless the error has this text in it. An empty text stands for no error.
func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" {
		rig.Must(t, err)
		return
	}
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want %q", err, text)
	}
}
