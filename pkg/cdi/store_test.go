package cdi

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	whole = `{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib*", "deviceFiles": "uverbs"},`
	each  = `{"resourceName": "each", "rdmaHcaMax": 1, "devices": "ib*", "deviceFiles": ["uverbs", "rdma_cm"], "allocationMode": "perDevice"},`

	first, second = "0000:13:00.0", "0000:14:00.0"
)

type fixture struct {
	*fakehost.Host
	t     *testing.T
	store *Store
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(2)...)
	return fixture{h, t, NewStore(Dir(h.Root))}
}

func (f fixture) snapshot(entries string) *pool.Snapshot {
	f.t.Helper()
	c, _ := config.Parse("test", []byte(`{"configList": [`+entries+`]}`))
	host, err := inventory.Scan(f.Root, nil)
	if err != nil {
		f.t.Fatal(err)
	}
	return pool.Settle(pool.Input{Config: c, Host: host, APIs: map[config.API]string{config.DevicePlugin: ""}}, time.Now())
}

func (f fixture) sync(entries string) *pool.Snapshot {
	f.t.Helper()
	snapshot := f.snapshot(entries)
	if unwritten, err := f.store.Sync(snapshot); err != nil || len(unwritten) > 0 {
		f.t.Fatal(unwritten, err)
	}
	return snapshot
}

// load reads the folder as a runtime does.
func (f fixture) load() *library.Cache {
	f.t.Helper()
	cache, err := library.NewCache(library.WithAutoRefresh(false), library.WithSpecDirs(f.store.dir))
	if err != nil || len(cache.GetErrors()) > 0 {
		f.t.Fatal(err, cache.GetErrors())
	}
	return cache
}

func (f fixture) expect(name, want string) {
	f.t.Helper()
	var files []string
	if device := f.load().GetDevice(name); device != nil {
		for _, node := range device.ContainerEdits.DeviceNodes {
			files = append(files, strings.TrimPrefix(node.Path, "/dev/infiniband/"))
		}
	}
	if got := strings.Join(files, " "); got != want {
		f.t.Errorf("%s gives %q, want %q", name, got, want)
	}
}

func (f fixture) has(file string) bool {
	_, err := os.Stat(filepath.Join(f.store.dir, file))
	return err == nil
}

func (f fixture) foreign(file, kind string, names ...string) {
	text := "cdiVersion: 0.5.0\nkind: " + kind + "\ndevices:"
	for _, name := range names {
		text += fmt.Sprintf("\n- {name: %q, containerEdits: {deviceNodes: [{path: foreign}]}}", name)
	}
	f.Write("/var/run/cdi/"+file, text)
}

func TestNamesAreStableAndFollowTheHardware(t *testing.T) {
	f := newFixture(t)
	f.Remove("mlx5_0")
	f.Remove("mlx5_1")
	f.sync(whole + each)
	f.expect("k8s-rdma-shared-dp/rdma=rdma_ib", "")

	f.Add(fakehost.GPUNode(2)...)
	f.sync(whole + each)
	f.expect("k8s-rdma-shared-dp/rdma=rdma_ib", "uverbs2 uverbs3")
	f.expect("k8s-rdma-shared-dp/rdma=rdma_each:"+second, "rdma_cm uverbs3")
	f.expect("nvidia.com/net-rdma="+second, "issm3 rdma_cm umad3 uverbs3")

	f.Remove("mlx5_1")
	f.sync(whole)
	f.expect("k8s-rdma-shared-dp/rdma=rdma_ib", "uverbs2")
	f.expect("k8s-rdma-shared-dp/rdma=rdma_each:"+first, "")
	f.expect("nvidia.com/net-rdma="+second, "")
}

func TestAContainerCanHaveSeveralPools(t *testing.T) {
	f := newFixture(t)
	long := fmt.Sprintf(`{"resourcePrefix": "9.%s", "resourceName": "%s", "rdmaHcaMax": 1, "devices": "ib0"}`, strings.Repeat("p", 240), strings.Repeat("n", 63))
	annotations := map[string]string{}
	for _, p := range f.sync(whole + each + long).Pools {
		maps.Copy(annotations, Annotations(p.Config.Resource(), p.GrantOf(p.Members).CDINames))
	}
	_, names, err := library.ParseAnnotations(annotations)
	if err != nil || len(names) != 4 {
		t.Fatalf("got %v, %v", names, err)
	}
	for _, name := range names {
		device := f.load().GetDevice(name)
		if device == nil {
			t.Fatalf("%s does not resolve", name)
		}
		want := "0.3.0"
		if strings.Contains(name, "=9") {
			want = "0.5.0" // for a name that starts with a digit
		}
		if got := device.GetSpec().Version; got != want {
			t.Errorf("%s has version %s, want %s", name, got, want)
		}
	}
}

func TestOnlyLeftoversWhoseNamesWeDefineAreRemoved(t *testing.T) {
	f := newFixture(t)
	f.foreign("nvidia.com_ib.yaml", originalKind, first)
	f.foreign("nvidia.com_mixed.yaml", originalKind, second, "0000:ff:00.0")
	f.foreign("nvidia.com_gpu.yaml", "nvidia.com/gpu", first)
	f.foreign("k8s-rdma-shared-dp-by-hand.yaml", "example.com/x", "a")
	f.sync(whole)
	f.expect("nvidia.com/net-rdma="+first, "issm0 rdma_cm umad0 uverbs0")
	f.expect("nvidia.com/net-rdma="+second, "foreign")
	f.expect("nvidia.com/net-rdma=0000:ff:00.0", "foreign")
	if f.has("nvidia.com_ib.yaml") || !f.has("nvidia.com_gpu.yaml") || !f.has("k8s-rdma-shared-dp-by-hand.yaml") {
		t.Error("the wrong files were removed")
	}
}

func TestSpecsOfPoolsThatAreNotKnownYetStay(t *testing.T) {
	for _, unknown := range []string{`"nodeSelector": {"a": "b"}`, `"numaHints": "typo"`} {
		f := newFixture(t)
		f.sync(whole)
		f.store.Close()
		f.store = NewStore(Dir(f.Root))
		f.sync(strings.Replace(whole, "}", ", "+unknown+"}", 1) + `{"resourceName": "other", "rdmaHcaMax": 1, "devices": "ib0"}`)
		f.expect("k8s-rdma-shared-dp/rdma=rdma_ib", "uverbs0 uverbs1")
		f.expect("nvidia.com/net-rdma="+second, "issm1 rdma_cm umad1 uverbs1")
	}
}

func TestTryChangesNoSpecAndEndsTheWatch(t *testing.T) {
	const name = "k8s-rdma-shared-dp/rdma=rdma_ib"
	f := newFixture(t)
	f.sync(whole)
	f.foreign(fileName("rdma/ib"), pool.CDIKind, "rdma_ib")
	if f.store.intact() {
		t.Error("a spec that was overwritten is not noticed")
	}
	if unwritten := f.store.Try(f.snapshot(whole)); len(unwritten) > 0 || !f.store.intact() {
		t.Errorf("it fails with %v, or would fight over the spec", unwritten)
	}
	f.expect(name, "foreign")
	f.sync(whole)
	f.expect(name, "uverbs0 uverbs1")

	f.Delete("/var/run/cdi")
	f.Write("/var/run/cdi", "not a folder")
	if unwritten := f.store.Try(f.snapshot(whole)); unwritten["rdma/ib"] == "" {
		t.Error("a folder that cannot be written passes")
	}
}

func TestTwoInstallationsKeepEachOthersNames(t *testing.T) {
	one := newFixture(t)
	two := fixture{one.Host, t, NewStore(Dir(one.Root))}
	for range 2 {
		one.sync(strings.Replace(whole, "ib*", "ib0", 1))
		two.sync(strings.Replace(each, "ib*", "ib1", 1))
	}
	one.expect("k8s-rdma-shared-dp/rdma=rdma_ib", "uverbs0")
	one.expect("k8s-rdma-shared-dp/rdma=rdma_each:"+second, "rdma_cm uverbs1")
	one.expect("nvidia.com/net-rdma="+first, "issm0 rdma_cm umad0 uverbs0")
	one.expect("nvidia.com/net-rdma="+second, "issm1 rdma_cm umad1 uverbs1")
	if !one.store.intact() || !two.store.intact() {
		t.Error("they would fight")
	}
}

func TestSpecIsWrittenAgainAtStartAndForNewNumbers(t *testing.T) {
	f := newFixture(t)
	snapshot := f.sync(each)
	path := filepath.Join(f.store.dir, fileName("rdma/each"))
	for _, step := range []struct {
		name      string
		change    func()
		rewritten bool
	}{
		{"nothing", func() {}, false},
		{"a start", func() { f.store = NewStore(Dir(f.Root)) }, true},
		{"a new minor", func() { snapshot.Pools[0].Members[0].Device.Files[0].Number++ }, true},
	} {
		before, _ := os.Stat(path)
		step.change()
		_, err := f.store.Sync(snapshot)
		if after, _ := os.Stat(path); err != nil || os.SameFile(before, after) == step.rewritten {
			t.Errorf("after %s, rewritten is %t: %v", step.name, !step.rewritten, err)
		}
	}
}

func TestOnlyRootGetsTheFilesThatManageTheFabric(t *testing.T) {
	f := newFixture(t)
	f.sync(`{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib0", "deviceFiles": ["uverbs", "umad", "issm"]}`)
	for _, name := range []string{"k8s-rdma-shared-dp/rdma=rdma_ib", "nvidia.com/net-rdma=" + first} {
		for _, node := range f.load().GetDevice(name).ContainerEdits.DeviceNodes {
			forRoot := node.UID != nil && *node.UID == 0 && node.GID != nil && *node.GID == 0 && node.FileMode != nil && *node.FileMode == 0o600
			if manages := strings.Contains(node.Path, "umad") || strings.Contains(node.Path, "issm"); forRoot != manages {
				t.Errorf("%s gives %+v", name, node)
			}
		}
	}
}

func TestANameNeverGivesAnotherAdaptersFile(t *testing.T) {
	const name = pool.CDIKind + "=rdma_each:" + first
	for cause, hinder := range map[string]func(*fixture) (entries string){
		"its pool waits for labels": func(f *fixture) string {
			f.store.Close()
			return whole
		},
		"nothing can be written": func(f *fixture) string { // the path of a spec still fits PATH_MAX, and that of a draft does not
			deep := f.Root
			for len(deep) < 4030 {
				deep += "/" + strings.Repeat("d", 9)
			}
			rig.Must(f.t, os.MkdirAll(filepath.Dir(deep), 0o755))
			rig.Must(f.t, os.Rename(f.store.dir, deep))
			f.store.dir = deep
			for name, file := range f.store.files {
				file.Path = filepath.Join(deep, name)
			}
			return each
		},
	} {
		t.Run(cause, func(t *testing.T) {
			f := newFixture(t)
			f.sync(each)
			entries := hinder(&f)
			f.sync(entries)
			f.expect(name, "rdma_cm uverbs0")

			f.Remove("mlx5_0")
			f.Remove("mlx5_1")
			f.NumberFilesFrom(0)
			f.Add(fakehost.GPUNode(2)[1], fakehost.GPUNode(2)[0])
			_, _ = f.store.Sync(f.snapshot(entries))
			f.expect(name, "")
			if device := f.load().GetDevice(originalKind + "=" + first); device != nil && strings.Contains(fmt.Sprint(*device.ContainerEdits.DeviceNodes[len(device.ContainerEdits.DeviceNodes)-1]), "uverbs0") {
				t.Error("the original's name gives another adapter's file")
			}
		})
	}
}
