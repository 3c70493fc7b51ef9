package daemon

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
)

func TestEachWayOfSavingApplies(t *testing.T) {
	t.Parallel()
	const file = "/config/config.json"
	for name, save := range map[string]func(r *rig, text string){
		"rename": func(r *rig, text string) { r.Write(file, text) },
		"in place": func(r *rig, text string) {
			must(r.t, os.WriteFile(r.Path(file), []byte(text), 0o644))
		},
		"ConfigMap": func(r *rig, text string) {
			dir := fmt.Sprintf("/config/..%d", len(text))
			r.Write(dir+"/config.json", text)
			r.Link("/config/..data_tmp", dir)
			must(r.t, os.Rename(r.Path("/config/..data_tmp"), r.Path("/config/..data")))
			_ = os.Symlink("..data/config.json", r.Path(file)) // only the first time
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			save(r, pools(entry("ib", 1, "")))
			r.start()
			for _, slots := range []int{10, 100} {
				r.awaitSlots("ib", slots/10, slots/10)
				save(r, pools(entry("ib", slots, "")))
			}
			r.awaitSlots("ib", 100, 100)
		})
	}
}

func TestReloadTouchesOnlyThePoolsThatChanged(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.configure(entry("same", 1, ""), entry("shrunk", 3, ""), entry("removed", 1, ""))
	r.start()
	r.awaitSlots("shrunk", 3, 3)
	r.awaitSlots("removed", 1, 1)
	r.configure(entry("added", 1, ""), entry("shrunk", 2, ""), entry("same", 1, ""))
	r.awaitSlots("added", 1, 1)
	r.awaitSlots("shrunk", 2, 2)
	r.await("the removed pool to close", func() bool { return !r.kubelet.State("rdma/removed").Live })
	for name, want := range map[string]string{"same": "1 1 1", "shrunk": "1 3 2", "removed": "1 3 0"} {
		if s := r.kubelet.State("rdma/" + name); fmt.Sprint(s.Streams, s.Lists, len(s.Devices)) != want {
			t.Errorf("%s has streams, lists and slots %d %d %d, want %s", name, s.Streams, s.Lists, len(s.Devices), want)
		}
	}

	r.hangups <- syscall.SIGHUP
	r.await("a new stream", func() bool { return r.kubelet.State("rdma/same").Streams >= 2 })
}

func TestBadFileKeepsTheLastGoodConfig(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	tooLong := entry("long", 205_020, "")
	r.configure(tooLong, entry("ib", 3, ""))
	r.start()
	r.awaitSlots("ib", 3, 3)
	r.expectLogged("the largest that fits is 205019", 1)

	for cause, spoil := range map[string]func(){
		"numaHints is":      func() { r.configure(entry("ib", 9, ""), entry("new", 1, `"numaHints": 2`)) },
		"the file is empty": func() { r.Write("/config/config.json", "") },
		"good config\" cause=\"" + r.options.Config.Path + ":3:": func() { r.configure(tooLong, entry("ib", 9, ""), tooLong) }, // the same fault once more
		"no such file": func() { r.Delete("/config/config.json") },
	} {
		spoil()
		r.awaitLog(cause)
		streams := r.kubelet.State("rdma/ib").Streams
		r.hangups <- syscall.SIGHUP
		r.await("a new stream", func() bool { return r.kubelet.State("rdma/ib").Streams > streams })
		r.awaitSlots("ib", 3, 3)
		r.expectLogged(cause, 1)
	}

	r.configure(entry("ib", 4, ""), tooLong) // a fault that was there before, though elsewhere
	r.awaitSlots("ib", 4, 4)
}

func TestEmbeddedDefaultServesUntilThereIsAFile(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.options.Config.Optional = true
	r.start()
	r.awaitSlots("ib", 1000, 1000)
	r.awaitGrant("mlx5_0 rdma_cm umad0 uverbs0")
	r.expectLogged("embedded default", 1)
	r.configure(entry("ib", 2, ""))
	r.awaitSlots("ib", 2, 2)
	r.Delete("/config/config.json")
	r.awaitLog("keeping the last good config")
}

// It is not parallel, since it counts the process's goroutines and files.
func TestLabelsAreWatchedOnlyWhileTheConfigUsesThem(t *testing.T) {
	api := apiserver.Start(t, nil)
	r := newRig(t, 1)
	r.options.NodeName, r.options.Kubeconfig = apiserver.NodeName, api.Kubeconfig
	plain, labelled := entry("plain", 1, ""), entry("ib", 2, `"nodeSelector": {"fabric": "ib"}`)
	r.configure()
	r.start()
	r.awaitLog("no pool")
	r.configure(plain)
	r.awaitSlots("plain", 1, 1)
	if api.Requests.Load() > 0 {
		t.Error("the API server was asked with no need")
	}
	openFiles := func() int {
		files, _ := filepath.Glob("/proc/self/fd/*")
		return len(files)
	}
	goroutines, files := runtime.NumGoroutine(), openFiles()

	api.Answer(http.StatusForbidden)
	r.configure(labelled, entry("plain", 5, ""))
	r.awaitSlots("plain", 5, 5) // it does not wait
	api.Answer(http.StatusOK)
	api.Label(map[string]string{"fabric": "ib"})
	r.awaitSlots("ib", 2, 2)
	api.Label(nil)
	r.await("the pool to close", func() bool { return !r.kubelet.State("rdma/ib").Live })

	const watches = 16
	for range watches {
		r.configure(plain)
		r.await("the watch to end", func() bool { return api.Watches.Load() == 0 })
		r.configure(plain, labelled)
		r.await("a watch", func() bool { return api.Watches.Load() == 1 })
	}
	r.configure(plain)
	// A leak adds at least one for each watch. A task that started after the first count adds a few.
	if r.kubelet.Await(time.Minute, func() bool {
		return api.Watches.Load() == 0 && runtime.NumGoroutine() < goroutines+watches/2 && openFiles() < files+watches/2
	}) != nil {
		_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1) // only a help for the reader
		t.Errorf("%d goroutines and %d files have become %d and %d", goroutines, files, runtime.NumGoroutine(), openFiles())
	}
}
