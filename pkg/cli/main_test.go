package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	plainName     = "k8s-rdma-shared-dp"
	defaultConfig = "../../configs/default.json"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){plainName: Program{Name: plainName}.Main})
}

// TestCommands runs the scripts in testdata, each with a simulated host in the
// folder "host". UPDATE=1 rewrites the outputs that they expect.
func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, UpdateScripts: os.Getenv("UPDATE") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			h := fakehost.New(filepath.Join(env.WorkDir, "host"))
			h.Add(fakehost.GPUNode(4)[:3]...)
			h.SetState("mlx5_2", 1, fakehost.Init)
			h.Add(fakehost.Adapter{Name: "irdma0", PCI: "0000:b5:00.0", ID: "8086:159b", Driver: "ice", NUMANode: -1, NoUmad: true, Ports: []fakehost.Port{
				{Layer: fakehost.Ethernet, Netdev: "ens801f0np0"}, {Layer: fakehost.Ethernet, State: fakehost.Down, Netdev: "ens801f1np1"},
			}})
			h.Bond("bond0", "ens801f0np0")
			h.Stack("bond0.100", "bond0")
			return nil
		},
	})
}

func TestSignals(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			h := fakehost.New(t.TempDir())
			h.Add(fakehost.GPUNode(1)...)
			k := &fakekubelet.Kubelet{HostRoot: h.Root}
			k.Start()
			defer k.Stop()
			awaitStream := func(p *rig.Process, after int) {
				t.Helper()
				if k.Await(time.Minute, func() bool { s := k.State("rdma/ib"); return s.Live && s.Streams > after }) != nil {
					t.Fatalf("no stream after stream %d:\n%s", after, p.Log)
				}
			}
			args := []string{"-host-root", h.Root, "-config-file", defaultConfig}
			killed := rig.Start(plainName, args...)
			awaitStream(killed, 0)
			_ = killed.Stop(syscall.SIGKILL)

			p := rig.Start(plainName, args...)
			defer p.Kill() //nolint:errcheck // Only if the test has failed.
			awaitStream(p, 1)
			for range 500 {
				_ = p.Signal(syscall.SIGHUP)
			}
			awaitStream(p, 2)
			sockets := func() []string {
				found, _ := filepath.Glob(k.PluginDir() + "/rdma-*")
				return found
			}
			if k.Await(time.Minute, func() bool { return len(sockets()) == 2 && p.Log.Count("restart was asked") > 0 }) != nil {
				t.Fatalf("the killed instance's sockets stay: %v", sockets())
			}
			if err := p.Stop(signal); err != nil {
				t.Errorf("%v:\n%s", err, p.Log)
			}
		})
	}
}

func TestStderrThatIsFullOrClosedStopsNothing(t *testing.T) {
	for _, state := range []string{"full", "closed"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			h := fakehost.New(t.TempDir())
			h.Add(fakehost.GPUNode(1)...)
			k := &fakekubelet.Kubelet{HostRoot: h.Root}
			k.Start()
			defer k.Stop()
			reader, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			defer reader.Close()
			if state == "closed" {
				_ = reader.Close()
			} else {
				_ = writer.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
				_, _ = writer.Write(make([]byte, 4<<20))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			command := exec.CommandContext(ctx, plainName, "--host-root", h.Root, "--config-file", defaultConfig)
			command.Stderr = writer
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			if k.Await(time.Minute, func() bool { return len(k.State("rdma/ib").Healthy()) > 0 }) != nil {
				t.Error("it does not serve")
			}
			if err := errors.Join(command.Process.Signal(syscall.SIGTERM), command.Wait()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestExplainGivesTheRunningPluginsAnswer(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(2)...)
	const config = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*", "health": {"minActiveDevices": "all"}}]}`
	h.Write("/config.json", config)
	flags := []string{"--host-root", h.Root, "--config-file", h.Path("/config.json"), "--state-dir", "/run/state"}
	p := rig.Start(plainName, flags...)
	defer p.Stop(syscall.SIGKILL) //nolint:errcheck // The test is over.
	for _, step := range []struct {
		logged string
		next   func()
	}{
		{"pool offers slots", func() { h.Remove("mlx5_1") }},
		{"is lost", func() { h.Write("/config.json", strings.Replace(config, "Max", "Maxx", 1)) }},
	} {
		if new(fakekubelet.Kubelet).Await(time.Minute, func() bool { return p.Log.Count(step.logged) > 0 }) != nil {
			t.Fatal(p.Log)
		}
		step.next()
	}
	output, err := exec.CommandContext(t.Context(), plainName, append(flags, "explain")...).Output()
	for _, want := range []string{"rdma/ib: 0 of 7 slots healthy", "is lost", "the config file is refused"} {
		if err != nil || !strings.Contains(strings.Join(strings.Fields(string(output)), " "), want) {
			t.Errorf("%q is not in %s: %v", want, output, err)
		}
	}
}

func TestDiffJudgesAnEditAsTheRunningPluginWould(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(1)...)
	h.SetState("mlx5_0", 1, fakehost.Init)
	const config = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*", %s}]}`
	h.Write("/config.json", fmt.Sprintf(config, ""))
	flags := []string{"--host-root", h.Root, "--config-file", h.Path("/config.json"), "--state-dir", "/run/state"}
	p := rig.Start(plainName, flags...)
	defer p.Stop(syscall.SIGKILL) //nolint:errcheck // The test is over.
	rig.Await(t, "the first slots", func() bool { return p.Log.Count("pool offers slots") > 0 })
	for added, want := range map[string]string{
		`"health": {"gracePeriodSeconds": 600}`: "rdma/ib would lose all of its healthy slots",
		`"memlock": "64Gi"`:                     "would refuse this edit: rdma/ib has memlock or networks, which need --hook-dir",
	} {
		h.Write("/new.json", fmt.Sprintf(config, added))
		output, err := exec.CommandContext(t.Context(), plainName, append(flags, "explain", "--diff", h.Path("/new.json"))...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s gives %v: %s", added, err, output)
		}
	}
}
