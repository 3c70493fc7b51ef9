package daemon_test

import (
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// It is not parallel, since it counts the process's goroutines and files.
func TestLabelsAreWatchedOnlyWhileTheConfigUsesThem(t *testing.T) {
	r := simnode.New(t, 1)
	plain, labelled := simnode.Entry("plain", 1, ""), simnode.Entry("ib", 2, `"nodeSelector": {"fabric": "ib"}`)
	r.Configure()
	r.Start()
	r.AwaitLog("no pool")
	r.Configure(plain)
	r.AwaitSlots("plain", 1, 1)
	if r.API.Requests.Load() > 0 {
		t.Error("the API server was asked with no need")
	}
	openFiles := func() int {
		files, _ := filepath.Glob("/proc/self/fd/*")
		return len(files)
	}
	goroutines, files := runtime.NumGoroutine(), openFiles()

	r.API.Answer(http.StatusForbidden)
	r.Configure(labelled, simnode.Entry("plain", 5, ""))
	r.AwaitSlots("plain", 5, 5) // it does not wait
	r.API.Answer(http.StatusOK)
	r.API.Label(map[string]string{"fabric": "ib"})
	r.AwaitSlots("ib", 2, 2)
	r.API.Label(nil)
	r.Await("the pool to close", func() bool { return !r.Kubelet.State("rdma/ib").Live })

	const watches = 16
	for range watches {
		r.Configure(plain)
		r.Await("the watch to end", func() bool { return r.API.Watches.Load() == 0 })
		r.Configure(plain, labelled)
		r.Await("a watch", func() bool { return r.API.Watches.Load() == 1 })
	}
	r.Configure(plain)
	// A leak adds at least one for each watch. A task that started after the first count adds a few.
	if r.Kubelet.Await(time.Minute, func() bool {
		return r.API.Watches.Load() == 0 && runtime.NumGoroutine() < goroutines+watches/2 && openFiles() < files+watches/2
	}) != nil {
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1) // only a help for the reader
		t.Errorf("%d goroutines and %d files have become %d and %d", goroutines, files, runtime.NumGoroutine(), openFiles())
	}
}

func TestANewAddressBlamesTheNodeOnlyUntilItsOlderPodsHaveEnded(t *testing.T) {
	r := newRoCENode(t)
	r.Options.ReportToNode = true
	r.Configure(roceEntry(1, "10.20.0.0/16"))
	r.Start()
	awaitReport(r, "True")
	showGID(r, "10.20.7.9", true)
	r.Write("/rdma-snapshot.json", `{"version": 1, "subnets": {"eth0": ["192.168.20.8/24"]}}`)
	r.MakeFile("event") // in place of netlink's
	awaitReport(r, "False AddressChanged: eth0 has the address 192.168.20.8", "AddressChanged")
	r.Delete(r.Dir("mlx5_0") + "/ports/1/gids")
	awaitReport(r, "True", "AddressChanged", "AddressChangedResolved")
}

func TestAFailureOfTheHookShowsUntilItsNextSuccess(t *testing.T) {
	r := newRoCENode(t)
	r.Options.ReportToNode = true
	r.Configure(roceEntry(1, "10.20.0.0/16"))
	r.Start()
	awaitReport(r, "True")
	const name = "k8s-rdma-shared-dp/hook=rdma_ib:network:192.168.20.0-24:10.20.0.0-16:1:0000:3b:00.0"
	record := func(result grant.HookResult) grant.HookResult {
		data, err := grant.HookResults{name: result}.Encode()
		rig.Must(t, err)
		r.Write("/hook/draft", string(data))
		rig.Must(t, os.Rename(r.Path("/hook/draft"), r.Path("/hook/results.json")))
		return result
	}

	result := record(grant.HookResult{WorkedAt: time.Now().Add(-time.Second)}.AfterFailure(grant.NoIPVLAN, grant.HookFailure{At: time.Now(), Fact: "no module"}))
	awaitReport(r, "False HookFailed: mlx5_0 is withheld, since the hook has stopped a container: no module", "HookFailed")
	r.Await("no healthy slot", func() bool { return len(r.Kubelet.State("rdma/ib").Healthy()) == 0 })
	record(result.AfterSuccess(time.Now()))
	awaitReport(r, "True", "HookFailed", "HookFailedResolved")
	r.AwaitSlots("ib", 1, 1)
}
