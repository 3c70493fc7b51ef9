package dra_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const (
	ib            = apiserver.NodeName + "/rdma-ib"
	first, second = "0000-13-00-0", "0000-14-00-0"
	perDevice     = `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}, "envPresets": "nccl", "deviceFiles": "uverbs"`
)

// newNode has the pool rdma/ib, with more keys.
func newNode(t *testing.T, adapters int, more string) *simnode.Daemon {
	t.Helper()
	t.Parallel()
	r := simnode.New(t, adapters).WithDRA()
	r.WatchRegistry()
	configure(r, more)
	return r
}

// configure serves the pool through both APIs, unless the keys say otherwise.
func configure(r *simnode.Daemon, more string) {
	if !strings.Contains(more, "apis") {
		more = `"apis": ["devicePlugin", "dra"], ` + more
	}
	r.Configure(simnode.Entry("ib", 3, more))
}

// inject does what kubelet and a runtime do for a container that takes one request of a claim, or with "" all of it.
func inject(r *simnode.Daemon, result *draapi.NodePrepareResourceResponse, request string) string {
	r.T.Helper()
	cache, err := library.NewCache(library.WithAutoRefresh(false), library.WithSpecDirs(r.Path("/var/run/cdi")))
	if err != nil || len(cache.GetErrors()) > 0 || result.GetError() != "" {
		r.T.Fatal(err, cache.GetErrors(), result.GetError())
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
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.AwaitDevices(first, second)
	r.API.With(func(o *apiserver.Objects) {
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
	r.AwaitDevices(second)
	if health, err := r.Kubelet.Health(); err != nil || health[1].GetHealth().String() != "HEALTHY" {
		t.Errorf("the sound adapter has the health %v: %v", health, err)
	}
	r.Remove("mlx5_1")
	r.AwaitDevices()
	r.Await("both causes in the health stream", func() bool { // an adapter that leaves may be withheld before it is lost
		health, _ := r.Kubelet.Health()
		return len(health) == 2 && health[0].GetHealth().String() == "UNHEALTHY" &&
			strings.Contains(health[0].GetMessage(), "subnet manager") && strings.Contains(health[1].GetMessage(), "is lost")
	})
	r.SetState("mlx5_0", 1, fakehost.Active)
	r.AwaitDevices(first)
	r.API.With((*apiserver.Objects).DeleteSlices)
	r.AwaitDevices(first)
	configure(r, "")
	r.AwaitDevices("all")
	configure(r, `"apis": "devicePlugin"`)
	r.AwaitDevices()
	if writes := r.API.Writes(); writes != 7 {
		t.Errorf("seven changes made %d writes", writes)
	}
}

func TestLargePoolTakesSeveralSlices(t *testing.T) {
	r := newNode(t, 130, perDevice)
	r.Start()
	r.Await("130 devices", func() bool { return len(r.API.Devices(ib)) == 130 })
	r.Remove("mlx5_0")
	r.Await("129 devices", func() bool { return len(r.API.Devices(ib)) == 129 })
	if writes := r.API.Writes(); writes != 3 {
		t.Errorf("two slices and one change made %d writes", writes)
	}
}

func TestPrepareGivesWhatTheDevicePluginGives(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.API.Allocate("both", ib, first, second)
	r.API.Allocate("gone", ib, "0000-ff-00-0")
	var both *draapi.NodePrepareResourceResponse
	for range 2 {
		results, err := r.Kubelet.Prepare("absent", "both", "gone")
		if err != nil || results["absent"].GetError() == "" || !strings.Contains(results["gone"].GetError(), "no longer in the pool") {
			t.Fatalf("got %v, %v", results, err)
		}
		both = results["both"]
		for request, want := range map[string]string{"": "[uverbs0 uverbs1] mlx5_0,mlx5_1 =mlx5_0:1,mlx5_1:1", "nic1": "[uverbs1] mlx5_1 =mlx5_1:1"} {
			if got := inject(r, both, request); got != want {
				t.Errorf("the request %q gets %s, want %s", request, got, want)
			}
		}
	}

	r.Remove("mlx5_1")
	r.AwaitDevices(first)
	r.Add(fakehost.GPUNode(2)[1])
	r.AwaitDevices(first, second)
	r.Stop()
	if got := inject(r, both, "nic1"); !strings.HasPrefix(got, "[uverbs2]") {
		t.Errorf("after a driver reload, and with the driver down, a container gets %s", got)
	}

	files, _ := filepath.Glob(r.Path("/var/run/cdi/*claim*"))
	if len(files) != 1 || os.WriteFile(files[0]+".KILLED.tmp", nil, 0o644) != nil {
		t.Fatalf("one claim has the files %v", files)
	}
	r.Start()
	r.AwaitReadiness("")
	for range 2 {
		if err := r.Kubelet.Unprepare("both", "gone"); err != nil {
			t.Error(err)
		}
	}
	if files, _ = filepath.Glob(r.Path("/var/run/cdi/*claim*")); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}

func TestOnlyOurPartOfTheRightClaimIsPrepared(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.API.Allocate("with-gpu", ib, first, "gpu-0")
	r.API.Allocate("replaced", ib, first)
	r.API.With(func(o *apiserver.Objects) {
		o.Claims["with-gpu"].Status.Allocation.Devices.Results[1].Driver = "gpu.example.com"
		claim := o.Claims["replaced"]
		claim.UID = "another"
		o.Claims["replaced"] = claim
	})
	results, err := r.Kubelet.Prepare("with-gpu", "replaced")
	rig.Must(t, err)
	if got := inject(r, results["with-gpu"], ""); got != "[uverbs0] mlx5_0 =mlx5_0:1" {
		t.Errorf("beside a GPU, a container gets %s", got)
	}
	if !strings.Contains(results["replaced"].GetError(), "replaced by another") {
		t.Errorf("a claim with another UID gets %v", results["replaced"])
	}
}

func TestEachOutageOfKubeletEndsReadinessAndIsLogged(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	r.Start()
	r.AwaitReadiness("")
	for i, outage := range []func(){r.Kubelet.Stop, func() { rig.Must(t, os.Rename(r.Kubelet.Registry(), r.Path("away"))) }} {
		r.ExpectLogged("registered the DRA driver", i+1)
		outage()
		r.AwaitReadiness("the DRA driver is not registered with kubelet")
		r.ExpectLogged("the DRA driver is not registered, and will keep trying", i+1)
		r.Kubelet.Restart()
		r.AwaitReadiness("")
	}
}

func TestClusterWithoutSharingGetsNothing(t *testing.T) {
	for reason, spoil := range map[string]func(*apiserver.Objects){
		"this cluster is v1.34.3": func(o *apiserver.Objects) { o.Version = "v1.34.3" },
		"has that gate off":       func(o *apiserver.Objects) { o.Version, o.SharingOff = "v1.35.0-eks.1", true },
	} {
		t.Run(reason, func(t *testing.T) {
			r := newNode(t, 1, "")
			r.API.With(spoil)
			r.Start()
			r.AwaitReadiness("")
			configure(r, `"apis": "dra"`)
			r.AwaitReadiness(reason)
			if r.API.Writes() > 0 || r.Log.Count("publishing no ResourceSlice") != 1 {
				t.Errorf("it made %d writes", r.API.Writes())
			}
		})
	}
}

func TestDevicePluginServesWithoutTheAPIServerOrACDIFolder(t *testing.T) {
	r := newNode(t, 1, "")
	r.API.Answer(http.StatusServiceUnavailable)
	r.Write("/var/run/cdi", "not a folder")
	r.Start()
	r.Await("slots", func() bool { return len(r.Kubelet.State("rdma/ib").Healthy()) == 3 })
	r.AwaitReadiness("CDI spec")
	r.Delete("/var/run/cdi")
	r.AwaitReadiness("has not reached the API server")
	r.API.Answer(http.StatusOK)
	r.AwaitReadiness("")
	r.AwaitDevices("all")
}

func TestStopEndsEveryPartAtAnyMomentOfTheStart(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Configure(simnode.Entry("ib", 3, ""), simnode.Entry("labelled", 3, `"nodeSelector": {"a": "b"}`))
	r.Options.StateDir, r.Options.HTTPAddress, r.Options.NotifySocket, r.Options.ReportToNode = "/run/state", "127.0.0.1:0", r.Path("systemd"), true
	for delay := time.Duration(0); delay < 300*time.Millisecond; delay += delay/3 + 20*time.Microsecond {
		ctx, cancel := context.WithTimeout(t.Context(), delay)
		ended := make(chan error, 1)
		go func() { ended <- daemon.Run(ctx, r.Options) }()
		r.Await(fmt.Sprint("the end of a daemon that was stopped after ", delay), func() bool { return len(ended) > 0 })
		cancel()
		rig.Must(t, <-ended)
	}
}

func TestEachDeviceOfAClaimHasAFirstNameOfItsOwn(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.API.Allocate("claim", ib, first, second, first)
	r.API.With(func(o *apiserver.Objects) { o.Claims["claim"].Status.Allocation.Devices.Results[1].Request = "nic0" })
	results, err := r.Kubelet.Prepare("claim")
	rig.Must(t, err)
	names := map[string]bool{}
	for _, d := range results["claim"].GetDevices() {
		names[d.GetCdiDeviceIds()[0]] = true
	}
	if got := inject(r, results["claim"], "nic0"); len(names) != 4 || got != "[uverbs0 uverbs1] mlx5_0,mlx5_1 =mlx5_0:1,mlx5_1:1" {
		t.Errorf("the first names are %v, and the first request gets %s", names, got)
	}
}

func TestSlicesReturnWithTheNode(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	r.Start()
	r.AwaitDevices("all")
	r.API.With(func(o *apiserver.Objects) { o.ReplaceNode("2") })
	r.AwaitDevices("all")
	r.API.With(func(o *apiserver.Objects) { o.ReplaceNode("") })
	r.AwaitLog("cannot publish ResourceSlices")
	r.AwaitReadiness("are not up to date")
	r.API.With(func(o *apiserver.Objects) { o.ReplaceNode("3") })
	r.AwaitDevices("all")
	r.AwaitReadiness("")
}

func TestADeniedWatchIsTold(t *testing.T) {
	const complaint = "may not list and watch ResourceSlices"
	r := newNode(t, 1, `"apis": "dra"`)
	r.Options.ReportToNode = true
	r.Start()
	r.AwaitReadiness("")
	r.API.With((*apiserver.Objects).DenyWatch)
	r.AwaitReadiness(complaint)
	r.AwaitLog(complaint)
	r.Await("the condition", func() bool { return strings.Contains(r.API.Condition("RDMAHealthy"), complaint) })
	r.Configure(simnode.Entry("ib", 3, `"apis": "dra"`), simnode.Entry("new", 3, `"apis": "dra"`))
	r.AwaitLog("cannot publish ResourceSlices")
	if devices := r.API.Devices(simnode.DRAPool("new")); len(devices) > 0 {
		t.Errorf("it has made a slice that it cannot see, with %v", devices)
	}
	r.API.With(func(o *apiserver.Objects) { o.DeniesWatch = false })
	r.Await("the new pool", func() bool { return len(r.API.Devices(simnode.DRAPool("new"))) == 1 })
	r.AwaitReadiness("")
}

func TestHealthIsSentAgainAndAgainDuringAnUpgrade(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	r.Start()
	r.AwaitReadiness("")
	next := r.NewDaemon().WithDRA()
	configure(next, `"apis": "dra"`)
	next.Start()
	next.AwaitReadiness("")
	rig.Must(t, r.Kubelet.AwaitHealthReports(6))
}
