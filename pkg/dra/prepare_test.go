package dra_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// A container is what the runtime makes of a prepared claim.
type container struct {
	Files []string
	// Devices and NCCL are the values of RDMA_DEVICES_RDMA_IB and NCCL_IB_HCA.
	Devices, NCCL string
	// Hooks are the programs that the runtime calls.
	Hooks []string
}

var (
	withFirst  = container{Files: []string{"uverbs0"}, Devices: "mlx5_0", NCCL: "=mlx5_0:1"}
	withSecond = container{Files: []string{"uverbs1"}, Devices: "mlx5_1", NCCL: "=mlx5_1:1"}
	withBoth   = container{Files: []string{"uverbs0", "uverbs1"}, Devices: "mlx5_0,mlx5_1", NCCL: "=mlx5_0:1,mlx5_1:1"}
)

// wholeClaim stands for a container that names no request of its claim.
const wholeClaim = ""

// inject does what kubelet and a runtime do for a container that takes one request of a claim.
func inject(r *simnode.Daemon, result *draapi.NodePrepareResourceResponse, request string) container {
	r.T.Helper()
	cache, err := library.NewCache(library.WithAutoRefresh(false), library.WithSpecDirs(r.Path("/var/run/cdi")))
	if err != nil || len(cache.GetErrors()) > 0 || result.GetError() != "" {
		r.T.Fatal(err, cache.GetErrors(), result.GetError())
	}
	var names []string
	for _, d := range result.GetDevices() {
		if request == wholeClaim || slices.Contains(d.GetRequestNames(), request) {
			names = append(names, d.GetCdiDeviceIds()...)
		}
	}

	var c container
	variables := map[string]string{}
	for _, name := range names {
		if !slices.Contains(cache.ListDevices(), name) {
			r.T.Fatal("no spec defines", name)
		}
		device := cache.GetDevice(name)
		for _, node := range device.ContainerEdits.DeviceNodes {
			c.Files = append(c.Files, filepath.Base(node.Path))
		}
		for _, hook := range device.ContainerEdits.Hooks {
			c.Hooks = append(c.Hooks, hook.Path)
		}
		for _, assignment := range device.ContainerEdits.Env {
			key, value, _ := strings.Cut(assignment, "=")
			variables[key] = value
		}
	}
	c.Files = slices.Compact(c.Files)
	c.Devices, c.NCCL = variables["RDMA_DEVICES_RDMA_IB"], variables["NCCL_IB_HCA"]
	return c
}

// prepare allocates devices of rdma/ib to a claim, and returns the driver's answer to kubelet.
func prepare(r *simnode.Daemon, claim string, devices ...string) *draapi.NodePrepareResourceResponse {
	r.T.Helper()
	r.API.Allocate(claim, ib, devices...)
	results, err := r.Kubelet.Prepare(claim)
	rig.Must(r.T, err)
	return results[claim]
}

func expectContainer(t *testing.T, got, want container) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the container (-want +got):\n%s", diff)
	}
}

func expectRefusal(t *testing.T, result *draapi.NodePrepareResourceResponse, want string) {
	t.Helper()
	if !strings.Contains(result.GetError(), want) || len(result.GetDevices()) > 0 {
		t.Errorf("got %v, want the error %q", result, want)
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
		rig.Must(t, err)
		expectRefusal(t, results["absent"], "could not find")
		expectRefusal(t, results["gone"], "no longer in the pool")
		both = results["both"]
		expectContainer(t, inject(r, both, wholeClaim), withBoth)
		expectContainer(t, inject(r, both, "nic1"), withSecond)
	}

	r.Remove("mlx5_1")
	r.AwaitDevices(first)
	r.Add(fakehost.GPUNode(2)[1])
	r.AwaitDevices(first, second)
	r.Stop()
	if got := inject(r, both, "nic1"); !slices.Equal(got.Files, []string{"uverbs2"}) {
		t.Errorf("after a driver reload, and with the driver down, a container gets %+v", got)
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
	r.API.Allocate("only-gpu", ib)
	r.API.Allocate("replaced", ib, first)
	r.API.Allocate("pending", ib, first)
	r.API.With(func(o *apiserver.Objects) {
		o.Claims["with-gpu"].Status.Allocation.Devices.Results[1].Driver = "gpu.example.com"
		claim := o.Claims["replaced"]
		claim.UID = "another"
		o.Claims["replaced"] = claim
		claim = o.Claims["pending"]
		claim.Status.Allocation = nil
		o.Claims["pending"] = claim
	})
	results, err := r.Kubelet.Prepare("with-gpu", "only-gpu", "replaced", "pending")
	rig.Must(t, err)
	expectContainer(t, inject(r, results["with-gpu"], wholeClaim), withFirst)
	expectRefusal(t, results["replaced"], "replaced by another")
	expectRefusal(t, results["pending"], "is not allocated")
	if result := results["only-gpu"]; result.GetError() != "" || len(result.GetDevices()) > 0 {
		t.Errorf("a claim without an adapter gets %v", result)
	}
}

func TestEachDeviceOfAClaimHasAFirstNameOfItsOwn(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.API.Allocate("claim", ib, first, second, first)
	r.API.With(func(o *apiserver.Objects) {
		o.Claims["claim"].Status.Allocation.Devices.Results[1].Request = "nic0"
	})
	results, err := r.Kubelet.Prepare("claim")
	rig.Must(t, err)
	names := map[string]bool{}
	for _, d := range results["claim"].GetDevices() {
		names[d.GetCdiDeviceIds()[0]] = true
	}
	if len(names) != 4 {
		t.Errorf("the first names are %v", names)
	}
	expectContainer(t, inject(r, results["claim"], "nic0"), withBoth)
}

func TestClaimGetsTheHook(t *testing.T) {
	r := newNode(t, 1, perDevice+`, "memlock": "unlimited"`)
	r.Options.HookDir = "/opt/hook"
	r.Options.HookProgram = filepath.Join(t.TempDir(), "program")
	rig.Must(t, os.WriteFile(r.Options.HookProgram, []byte("#!/bin/sh\nexit 0\n"), 0o755))
	r.Start()
	r.AwaitReadiness("")

	result := prepare(r, "claim", first)
	hooks := inject(r, result, wholeClaim).Hooks
	name := grant.Hook{Resource: "rdma/ib", Memlock: config.Unlimited}.Name()
	if names := result.GetDevices()[0].GetCdiDeviceIds(); !slices.Contains(names, name) {
		t.Errorf("the claim has the names %v, without %s", names, name)
	}
	if len(hooks) != 1 || !strings.HasPrefix(hooks[0], "/opt/hook/") {
		t.Fatalf("the runtime calls %v", hooks)
	}
	_, err := os.Stat(r.Path(hooks[0]))
	rig.Must(t, err)
}

// publishedNames returns the name of the adapter behind each device in the ResourceSlices.
func publishedNames(r *simnode.Daemon) (names []string) {
	r.API.With(func(o *apiserver.Objects) {
		for _, slice := range o.Slices {
			for _, d := range slice.Spec.Devices {
				names = append(names, *d.Attributes["rdmaDevice"].StringValue)
			}
		}
	})
	return names
}

func TestClaimsVariablesFollowASwapOfNames(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	result := prepare(r, "claim", first)
	expectContainer(t, inject(r, result, wholeClaim), withFirst)

	r.Rename("mlx5_0", "spare")
	r.Rename("mlx5_1", "mlx5_0")
	r.Rename("spare", "mlx5_1")
	// A scan between two of the renames can miss an adapter, whose CDI name is then undefined for a moment.
	r.Await("both new names", func() bool { return slices.Equal(publishedNames(r), []string{"mlx5_1", "mlx5_0"}) })
	r.Await("the new variables", func() bool { return inject(r, result, wholeClaim).NCCL == withSecond.NCCL })
	want := withSecond
	want.Files = withFirst.Files
	expectContainer(t, inject(r, result, wholeClaim), want)
}
