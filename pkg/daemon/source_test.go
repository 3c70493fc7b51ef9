package daemon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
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

func TestEmbeddedDefaultServesOnlyUntilThereIsAFolder(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.Config.Optional = true
	r.Delete(filepath.Dir(r.ConfigFile))
	r.Start()
	r.AwaitSlots("ib", 1000, 1000)
	r.AwaitGrant("mlx5_0 rdma_cm uverbs0")
	r.ExpectLogged("built-in default config", 1)
	r.Write(r.ConfigFile+"c", simnode.Pools())
	r.AwaitLog(`its folder has \"config.jsonc\"`)
	r.Await("the default to end", func() bool { return !r.Kubelet.State("rdma/ib").Live })
	r.Configure(simnode.Entry("ib", 2, ""))
	r.AwaitSlots("ib", 2, 2)
	r.Delete(filepath.Dir(r.ConfigFile))
	r.AwaitLog("keeping the last good config")
}

func TestConfigThatBecomesAPipeIsRefused(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Configure(simnode.Entry("ib", 1, strict))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	r.Delete(r.ConfigFile)
	release := r.Hang(r.ConfigFile)
	defer release()
	r.AwaitLog("is a pipe or a device")
	r.Remove("mlx5_0")
	r.AwaitSlots("ib", 1, 2)
}

func TestWhatAReadOfTheSourceGives(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"config.json": "{}", "empty.json": "", ".hidden": ""} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	for name, c := range map[string]struct {
		source      daemon.Source
		data, error string
	}{
		"a file":                       {source: daemon.Source{Path: dir + "/config.json"}, data: "{}"},
		"an empty file":                {source: daemon.Source{Path: dir + "/empty.json"}},
		"no file":                      {source: daemon.Source{Path: dir + "/other.json"}, error: "to offer nothing, write"},
		"no file, for a command":       {source: daemon.Source{Path: dir + "/other.json", Patient: true}, error: "no such file"},
		"no optional file":             {source: daemon.Source{Path: dir + "/other.json", Optional: true}, error: `its folder has "config.json", "empty.json":`},
		"no folder of an optional one": {source: daemon.Source{Path: dir + "/absent/config.json", Optional: true}, data: configs.Default},
		"a folder":                     {source: daemon.Source{Path: dir}, error: "is a directory"},
	} {
		file := c.source.Read()
		if string(file.Data) != c.data || (file.Err != nil) != (c.error != "") || !strings.Contains(fmt.Sprint(file.Err), c.error) {
			t.Errorf("%s: got %.20q, %v", name, file.Data, file.Err)
		}
	}
}
