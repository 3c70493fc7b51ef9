package dra_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dra"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	ib            = apiserver.NodeName + "/rdma-ib"
	first, second = "0000-13-00-0", "0000-14-00-0"
	perDevice     = `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}, "envPresets": "nccl", "deviceFiles": "uverbs"`
)

// A rig is the daemon with both front ends, beside stand-ins for kubelet and the API server.
type rig struct {
	*fakehost.Host
	t       *testing.T
	api     *apiserver.Server
	kubelet *fakekubelet.Kubelet
	log     rig.Log
	started int
}

func newRig(t *testing.T, adapters int, more string) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{Host: fakehost.New(t.TempDir()), t: t, api: apiserver.Start(t, nil)}
	r.Add(fakehost.GPUNode(adapters)...)
	r.configure("/config.json", more)
	r.kubelet = &fakekubelet.Kubelet{HostRoot: r.Root, Tick: 20 * time.Millisecond, KeyedByPath: true}
	r.kubelet.Start()
	t.Cleanup(r.kubelet.Stop)
	return r
}

func (r *rig) configure(file, more string) {
	r.Write(file, `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 3, "selectors": {"vendors": "15b3"}, `+more+`}]}`)
}

// start returns the instance's probe socket.
func (r *rig) start(file string) (probe string, stop func()) {
	r.started++
	probe = r.Path(fmt.Sprint("p", r.started))
	log := slog.New(slog.NewTextHandler(&r.log, nil))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		front := dra.New(dra.Options{HostRoot: r.Root, NodeName: apiserver.NodeName, Kubeconfig: r.api.Kubeconfig, Log: log})
		if err := daemon.Run(ctx, daemon.Options{Config: config.Source{Path: r.Path(file)}, HostRoot: r.Root, ProbeSocket: probe, Log: log, DRA: front}); err != nil {
			r.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	r.t.Cleanup(func() {
		if stop(); r.t.Failed() {
			r.t.Log(&r.log)
		}
	})
	return probe, stop
}

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	if err := r.kubelet.Await(time.Minute, condition); err != nil {
		r.t.Fatalf("waiting for %s: %v", what, err)
	}
}

func (r *rig) awaitDevices(want ...string) {
	r.t.Helper()
	r.await(fmt.Sprint("the devices ", want), func() bool { return slices.Equal(r.api.Devices(ib), want) })
}

// awaitReadiness takes "" for ready.
func (r *rig) awaitReadiness(probe, complaint string) {
	r.t.Helper()
	r.await("readiness to say "+complaint, func() bool {
		err := metrics.Probe(r.t.Context(), probe, "/readyz")
		return err == nil && complaint == "" || err != nil && complaint != "" && strings.Contains(err.Error(), complaint)
	})
}

// inject does what kubelet and a runtime do for a container that takes one request of a claim, or with "" all of it.
func (r *rig) inject(result *draapi.NodePrepareResourceResponse, request string) string {
	r.t.Helper()
	cache, err := library.NewCache(library.WithAutoRefresh(false), library.WithSpecDirs(r.Path("/var/run/cdi")))
	if err != nil || len(cache.GetErrors()) > 0 || result.GetError() != "" {
		r.t.Fatal(err, cache.GetErrors(), result.GetError())
	}
	var files []string
	variables := map[string]string{}
	for _, d := range result.GetDevices() {
		for _, name := range d.GetCdiDeviceIds() {
			if request != "" && !slices.Contains(d.GetRequestNames(), request) {
				continue
			}
			edits := cache.GetDevice(name).ContainerEdits
			for _, node := range edits.DeviceNodes {
				files = append(files, filepath.Base(node.Path))
			}
			for _, assignment := range edits.Env {
				key, value, _ := strings.Cut(assignment, "=")
				variables[key] = value
			}
		}
	}
	return fmt.Sprint(slices.Compact(files), " ", variables["RDMA_DEVICES_RDMA_IB"], " ", variables["NCCL_IB_HCA"])
}

func TestSlicesFollowTheNodeWithOneWriteForEachChange(t *testing.T) {
	r := newRig(t, 2, perDevice)
	probe, _ := r.start("/config.json")
	r.awaitReadiness(probe, "")
	r.awaitDevices(first, second)
	r.api.With(func(o *apiserver.Objects) {
		for _, slice := range o.Slices {
			got, _ := json.Marshal(slice.Spec.Devices[1])
			const want = `{"name":"0000-14-00-0","attributes":{"boardID":{"string":"MT_0000000838"},"linkType":{"string":"infiniband"},"netdev":{"string":"ib1"},` +
				`"rdmaDevice":{"string":"mlx5_1"},"resource":{"string":"rdma/ib"},"resource.kubernetes.io/numaNode":{"int":1},` +
				`"resource.kubernetes.io/pciBusID":{"string":"0000:14:00.0"},"resource.kubernetes.io/pcieRoot":{"string":"pci0000:10"}},` +
				`"capacity":{"slots":{"value":"3","requestPolicy":{"default":"1","validValues":["1"]}}},"allowMultipleAllocations":true}`
			if string(got) != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	})

	r.SetState("mlx5_0", 1, fakehost.Init)
	r.awaitDevices(second)
	r.Remove("mlx5_1")
	r.awaitDevices()
	r.await("both causes in the health stream", func() bool { // an adapter that leaves may be withheld before it is lost
		health, _ := r.kubelet.Health()
		return len(health) == 2 && health[0].GetHealth().String() == "UNHEALTHY" &&
			strings.Contains(health[0].GetMessage(), "subnet manager") && strings.Contains(health[1].GetMessage(), "is lost")
	})
	r.SetState("mlx5_0", 1, fakehost.Active)
	r.awaitDevices(first)
	r.api.With((*apiserver.Objects).DeleteSlices)
	r.awaitDevices(first)
	r.configure("/config.json", "")
	r.awaitDevices("all")
	r.configure("/config.json", `"apis": "devicePlugin"`)
	r.awaitDevices()
	if writes := r.api.Writes(); writes != 7 {
		t.Errorf("seven changes made %d writes", writes)
	}
}

func TestLargePoolTakesSeveralSlices(t *testing.T) {
	r := newRig(t, 130, perDevice)
	r.start("/config.json")
	r.await("130 devices", func() bool { return len(r.api.Devices(ib)) == 130 })
	r.Remove("mlx5_0")
	r.await("129 devices", func() bool { return len(r.api.Devices(ib)) == 129 })
	if writes := r.api.Writes(); writes != 3 {
		t.Errorf("two slices and one change made %d writes", writes)
	}
}

func TestPrepareGivesWhatTheDevicePluginGives(t *testing.T) {
	r := newRig(t, 2, perDevice)
	probe, stop := r.start("/config.json")
	r.awaitReadiness(probe, "")
	r.api.Allocate("both", ib, first, second)
	r.api.Allocate("gone", ib, "0000-ff-00-0")
	var both *draapi.NodePrepareResourceResponse
	for range 2 {
		results, err := r.kubelet.Prepare("absent", "both", "gone")
		if err != nil || results["absent"].GetError() == "" || !strings.Contains(results["gone"].GetError(), "no longer in the pool") {
			t.Fatalf("got %v, %v", results, err)
		}
		both = results["both"]
		for request, want := range map[string]string{"": "[uverbs0 uverbs1] mlx5_0,mlx5_1 =mlx5_0:1,mlx5_1:1", "nic1": "[uverbs1] mlx5_1 =mlx5_1:1"} {
			if got := r.inject(both, request); got != want {
				t.Errorf("the request %q gets %s, want %s", request, got, want)
			}
		}
	}

	r.Remove("mlx5_1")
	r.awaitDevices(first)
	r.Add(fakehost.GPUNode(2)[1])
	r.awaitDevices(first, second)
	stop()
	if got := r.inject(both, "nic1"); !strings.HasPrefix(got, "[uverbs2]") {
		t.Errorf("after a driver reload, and with the driver down, a container gets %s", got)
	}

	probe, _ = r.start("/config.json")
	r.awaitReadiness(probe, "")
	files, _ := filepath.Glob(r.Path("/var/run/cdi/*claim*"))
	if len(files) != 1 || os.WriteFile(files[0]+".KILLED.tmp", nil, 0o644) != nil {
		t.Fatalf("one claim has the files %v", files)
	}
	for range 2 {
		if err := r.kubelet.Unprepare("both", "gone"); err != nil {
			t.Error(err)
		}
	}
	if files, _ = filepath.Glob(r.Path("/var/run/cdi/*claim*")); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}

func TestOnlyTheNewestInstancePublishes(t *testing.T) {
	r := newRig(t, 2, perDevice)
	r.start("/config.json")
	r.awaitDevices(first, second)
	r.configure("/new.json", perDevice+`, "exclude": {"ifNames": "ib0"}`)
	_, stop := r.start("/new.json")
	r.awaitDevices(second)
	r.SetState("mlx5_1", 1, fakehost.Down)
	r.awaitDevices()
	if writes := r.api.Writes(); writes != 3 {
		t.Errorf("two instances made %d writes, want 3", writes)
	}
	stop()
	r.awaitDevices(first)
}

func TestClusterWithoutSharingGetsNothing(t *testing.T) {
	for reason, spoil := range map[string]func(*apiserver.Objects){
		"this cluster is v1.34.3": func(o *apiserver.Objects) { o.Version = "v1.34.3" },
		"has that gate off":       func(o *apiserver.Objects) { o.Version, o.SharingOff = "v1.35.0-eks.1", true },
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t, 1, "")
			r.api.With(spoil)
			probe, _ := r.start("/config.json")
			r.awaitReadiness(probe, "")
			r.configure("/config.json", `"apis": "dra"`)
			r.awaitReadiness(probe, reason)
			if r.api.Writes() > 0 || r.log.Count("publishing no ResourceSlice") != 1 {
				t.Errorf("it made %d writes", r.api.Writes())
			}
		})
	}
}

func TestDevicePluginServesWithoutTheAPIServerOrACDIFolder(t *testing.T) {
	r := newRig(t, 1, "")
	r.api.Answer(http.StatusServiceUnavailable)
	r.Write("/var/run/cdi", "not a folder")
	probe, _ := r.start("/config.json")
	r.await("slots", func() bool { return len(r.kubelet.State("rdma/ib").Healthy()) == 3 })
	r.awaitReadiness(probe, "CDI spec")
	r.Delete("/var/run/cdi")
	r.awaitReadiness(probe, "has not reached the API server")
	r.api.Answer(http.StatusOK)
	r.awaitReadiness(probe, "")
	r.awaitDevices("all")
}

func TestStopEndsEveryPartAtAnyMomentOfTheStart(t *testing.T) {
	r := newRig(t, 2, perDevice)
	r.Write("/config.json", `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 3, "devices": ["ib0"]},
		{"resourceName": "labelled", "rdmaHcaMax": 3, "devices": ["ib1"], "nodeSelector": {"a": "b"}}]}`)
	log := slog.New(slog.NewTextHandler(&r.log, nil))
	for delay := time.Duration(0); delay < 300*time.Millisecond; delay += delay/3 + 20*time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		ended := make(chan error, 1)
		go func() {
			ended <- daemon.Run(ctx, daemon.Options{
				Config: config.Source{Path: r.Path("/config.json")}, HostRoot: r.Root, StateDir: "/run/state", Log: log,
				ProbeSocket: r.Path("probe"), HTTPAddress: "127.0.0.1:0", NotifySocket: r.Path("systemd"),
				NodeName: apiserver.NodeName, Kubeconfig: r.api.Kubeconfig, ReportToNode: true,
				DRA: dra.New(dra.Options{HostRoot: r.Root, NodeName: apiserver.NodeName, Kubeconfig: r.api.Kubeconfig, Log: log}),
			})
		}()
		r.await(fmt.Sprint("the end of a daemon that was stopped after ", delay), func() bool { return len(ended) > 0 })
		cancel()
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
}
