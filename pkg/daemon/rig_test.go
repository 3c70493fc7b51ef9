package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a daemon on a simulated host, beside a stand-in kubelet.
type rig struct {
	*fakehost.Host
	t       testing.TB
	kubelet *fakekubelet.Kubelet
	options Options
	hangups chan os.Signal
	log     rig.Log
	stop    func()
}

// newRig has that many adapters. Its daemon is not started yet.
func newRig(tb testing.TB, adapters int) *rig {
	tb.Helper()
	r := &rig{Host: fakehost.New(tb.TempDir()), t: tb, hangups: make(chan os.Signal)}
	r.Add(fakehost.GPUNode(adapters)...)
	r.Mkdir("/config")
	r.kubelet = &fakekubelet.Kubelet{HostRoot: r.Root}
	r.kubelet.Start()
	tb.Cleanup(r.kubelet.Stop)
	r.options = Options{
		Config: config.Source{Path: r.Path("/config/config.json")}, HostRoot: r.Root, KubeletRoot: plugin.DefaultKubeletRoot,
		Route: plugin.Auto, Hangups: r.hangups, Version: "test", Log: slog.New(slog.NewTextHandler(&r.log, nil)),
	}
	return r
}

// pools returns a config with no periodic rescan, which would hide a missed event.
func pools(entries ...string) string {
	return `{"periodicUpdateInterval": 0, "configList": [` + strings.Join(entries, ",\n") + `]}`
}

// entry is a pool of every InfiniBand adapter, with more keys.
func entry(name string, slots int, more string) string {
	return fmt.Sprintf(`{"resourceName": %q, "rdmaHcaMax": %d, "selectors": {"linkTypes": "ib"}, %s}`, name, slots, more)
}

func (r *rig) configure(entries ...string) { r.Write("/config/config.json", pools(entries...)) }

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	options := r.options
	running.Go(func() {
		if err := Run(ctx, options); err != nil {
			r.t.Error(err)
		}
	})
	r.stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(func() {
		if r.stop(); r.t.Failed() {
			r.t.Log(&r.log)
		}
	})
}

// startWithMetrics learns the port from the log.
func (r *rig) startWithMetrics() {
	r.options.HTTPAddress = "127.0.0.1:0"
	r.start()
	r.awaitLog("address=127.0.0.1:")
	r.options.HTTPAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(r.log.String())
}

func (r *rig) logAll() {
	r.options.Log = slog.New(slog.NewTextHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// awaitReadiness takes a part of the complaint, or "" for ready.
func (r *rig) awaitReadiness(complaint string) {
	r.t.Helper()
	r.await("readiness to say "+complaint, func() bool {
		err := metrics.Probe(r.t.Context(), r.options.ProbeSocket, "/readyz")
		return err == nil && complaint == "" || err != nil && complaint != "" && strings.Contains(err.Error(), complaint)
	})
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	if err := r.kubelet.Await(time.Minute, condition); err != nil {
		r.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (r *rig) awaitSlots(name string, healthy, listed int) {
	r.t.Helper()
	r.await(fmt.Sprintf("%d of %d slots of %s", healthy, listed, name), func() bool {
		state := r.kubelet.State("rdma/" + name)
		return state.Live && len(state.Healthy()) == healthy && len(state.Devices) == listed
	})
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	r.await("the log line "+text, func() bool { return r.log.Count(text) > 0 })
}

// awaitGrant waits until slot 0 of rdma/ib gives these devices and files.
func (r *rig) awaitGrant(want string) {
	r.t.Helper()
	r.await("the grant "+want, func() bool {
		response, _ := r.kubelet.Allocate("rdma/ib", "0")
		got := response.GetEnvs()["RDMA_DEVICES_RDMA_IB"]
		for _, d := range response.GetDevices() {
			if d.GetContainerPath() == d.GetHostPath() && d.GetPermissions() == "rwm" {
				got += " " + strings.TrimPrefix(d.GetHostPath(), "/dev/infiniband/")
			}
		}
		return got == want
	})
}

// expectLogged waits for the lines: the host changes in steps, and the slots may follow an earlier one.
func (r *rig) expectLogged(text string, times int) {
	r.t.Helper()
	r.await("the log line "+text, func() bool { return r.log.Count(text) >= times })
	if got := r.log.Count(text); got != times {
		r.t.Errorf("%q was logged %d times, want %d", text, got, times)
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
