package daemon_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestEachWayOfSavingApplies(t *testing.T) {
	t.Parallel()
	for name, save := range map[string]func(r *simnode.Daemon, text string){
		"rename": func(r *simnode.Daemon, text string) { r.Write(r.ConfigFile, text) },
		"in place": func(r *simnode.Daemon, text string) {
			rig.Must(r.T, os.WriteFile(r.Path(r.ConfigFile), []byte(text), 0o644))
		},
		"ConfigMap": func(r *simnode.Daemon, text string) {
			dir := fmt.Sprintf("/config1/..%d", len(text))
			r.Write(dir+"/config.json", text)
			r.Link("/config1/..data_tmp", dir)
			rig.Must(r.T, os.Rename(r.Path("/config1/..data_tmp"), r.Path("/config1/..data")))
			_ = os.Symlink("..data/config.json", r.Path(r.ConfigFile)) // only the first time
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := simnode.New(t, 1)
			save(r, simnode.Pools(simnode.Entry("ib", 1, "")))
			r.Start()
			for _, slots := range []int{10, 100} {
				r.AwaitSlots("ib", slots/10, slots/10)
				save(r, simnode.Pools(simnode.Entry("ib", slots, "")))
			}
			r.AwaitSlots("ib", 100, 100)
		})
	}
}

func TestReloadTouchesOnlyThePoolsThatChanged(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("same", 1, ""), simnode.Entry("shrunk", 3, ""), simnode.Entry("removed", 1, ""))
	r.Start()
	r.AwaitSlots("shrunk", 3, 3)
	r.AwaitSlots("removed", 1, 1)
	r.Configure(simnode.Entry("added", 1, ""), simnode.Entry("shrunk", 2, ""), simnode.Entry("same", 1, ""))
	r.AwaitSlots("added", 1, 1)
	r.AwaitSlots("shrunk", 2, 2)
	r.Await("the removed pool to close", func() bool { return !r.Kubelet.State("rdma/removed").Live })
	for name, want := range map[string]string{"same": "1 1 1", "shrunk": "1 3 2", "removed": "1 3 0"} {
		if s := r.Kubelet.State("rdma/" + name); fmt.Sprint(s.Streams, s.Lists, len(s.Devices)) != want {
			t.Errorf("%s has streams, lists and slots %d %d %d, want %s", name, s.Streams, s.Lists, len(s.Devices), want)
		}
	}

	r.HangUp()
	r.Await("a new stream", func() bool { return r.Kubelet.State("rdma/same").Streams >= 2 })
}

func TestBadFileKeepsTheLastGoodConfig(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	tooLong := simnode.Entry("long", 205_020, "")
	r.Configure(tooLong, simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.ExpectLogged("the largest that fits is 205019", 1)

	for cause, spoil := range map[string]func(){
		"numaHints is":      func() { r.Configure(simnode.Entry("ib", 9, ""), simnode.Entry("new", 1, `"numaHints": 2`)) },
		"the file is empty": func() { r.Write(r.ConfigFile, "") },
		"good config\" cause=\"" + r.Options.Config.Path + ":3:": func() { r.Configure(tooLong, simnode.Entry("ib", 9, ""), tooLong) }, // the same fault once more
		"there is no /": func() { r.Delete(r.ConfigFile) },
	} {
		spoil()
		r.AwaitLog(cause)
		streams := r.Kubelet.State("rdma/ib").Streams
		r.HangUp()
		r.Await("a new stream", func() bool { return r.Kubelet.State("rdma/ib").Streams > streams })
		r.AwaitSlots("ib", 3, 3)
		r.ExpectLogged(cause, 1)
	}

	r.Configure(simnode.Entry("ib", 4, ""), tooLong) // a fault that was there before, though elsewhere
	r.AwaitSlots("ib", 4, 4)
}

func TestEmbeddedDefaultServesOnlyUntilThereIsAFolder(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.Config.Optional = true
	r.Delete(filepath.Dir(r.ConfigFile))
	r.Start()
	r.AwaitSlots("ib", 1000, 1000)
	r.AwaitGrant("mlx5_0 rdma_cm uverbs0")
	r.ExpectLogged("embedded default", 1)
	r.Write(r.ConfigFile+"c", simnode.Pools())
	r.AwaitLog(`its folder has \"config.jsonc\"`)
	r.Await("the default to end", func() bool { return !r.Kubelet.State("rdma/ib").Live })
	r.Configure(simnode.Entry("ib", 2, ""))
	r.AwaitSlots("ib", 2, 2)
	r.Delete(filepath.Dir(r.ConfigFile))
	r.AwaitLog("keeping the last good config")
}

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
