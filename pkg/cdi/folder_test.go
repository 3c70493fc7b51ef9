package cdi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// These are entries of a config, and the keys of the host's two adapters.
const (
	whole    = `{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib*", "deviceFiles": "uverbs"},`
	each     = `{"resourceName": "each", "rdmaHcaMax": 1, "devices": "ib*", "deviceFiles": ["uverbs", "rdma_cm"], "allocationMode": "perDevice"},`
	withHook = `{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib*", "deviceFiles": "uverbs", "memlock": "1Ki"},`

	first, second = "0000:13:00.0", "0000:14:00.0"
)

// These are CDI names of those pools.
const (
	wholeName   = grant.DeviceKind + "=rdma_ib"
	eachName    = grant.DeviceKind + "=rdma_each:"
	programName = grant.ProgramKind + "=rdma_ib"
	hookName    = grant.HookKind + "=rdma_ib:memlock:1024"
)

var allDuties = Duties{Pools: true, Hooks: true, Claims: true}

// A fixture is a host with two adapters, and the folder of one instance.
type fixture struct {
	*fakehost.Host
	t      *testing.T
	folder *Folder
	// next is what the next Sync gets, apart from its snapshot.
	next Contents
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{Host: fakehost.New(t.TempDir()), t: t}
	f.Add(fakehost.GPUNode(2)...)
	f.next = Contents{Program: Program{Path: "/hook/program", PathForPods: "/hook/mounted"}, HeldIsComplete: true, Alone: true, Now: time.Unix(0, 0)}
	f.restart(allDuties)
	return f
}

// restart replaces the instance with another.
func (f *fixture) restart(duties Duties) {
	if f.folder != nil {
		f.folder.Close()
	}
	f.folder = NewFolder(f.Root, duties)
	f.t.Cleanup(f.folder.Close)
}

// anotherInstallation returns a second instance on the same host.
func (f *fixture) anotherInstallation() *fixture {
	other := &fixture{Host: f.Host, t: f.t, next: f.next}
	other.restart(Duties{Pools: true, Hooks: true})
	return other
}

// contents returns what the folder should hold for a config with these entries.
func (f *fixture) contents(entries string) Contents {
	f.t.Helper()
	c, _ := config.Parse("test", []byte(`{"configList": [`+entries+`]}`))
	host, err := inventory.Scan(f.Root, nil)
	rig.Must(f.t, err)
	contents := f.next
	contents.Snapshot = pool.Settle(pool.Input{Config: c, Host: host, APIs: map[config.API]string{config.DevicePlugin: "", config.DRA: ""}}, time.Now())
	return contents
}

// sync fails the test unless all could be written.
func (f *fixture) sync(entries string) Result {
	f.t.Helper()
	result := f.folder.Sync(f.contents(entries))
	if result.Err != nil || len(result.Unwritten) > 0 || len(result.UndefinedHooks) > 0 {
		f.t.Fatalf("the sync gives %+v", result)
	}
	return result
}

// syncAfter syncs now, and again once some time has passed.
func (f *fixture) syncAfter(d time.Duration, entries string) Result {
	f.t.Helper()
	f.sync(entries)
	f.next.Now = f.next.Now.Add(d)
	return f.sync(entries)
}

// resolve looks a name up as a runtime does. It returns nil for a name that is not defined.
func (f *fixture) resolve(name string) *library.Device {
	f.t.Helper()
	cache, err := library.NewCache(library.WithAutoRefresh(false), library.WithSpecDirs(f.folder.dir))
	if err != nil || len(cache.GetErrors()) > 0 {
		f.t.Fatal(err, cache.GetErrors())
	}
	return cache.GetDevice(name)
}

// expectFiles takes the files that a name should give, without their folder.
func (f *fixture) expectFiles(name, want string) {
	f.t.Helper()
	var files []string
	if device := f.resolve(name); device != nil {
		for _, node := range device.ContainerEdits.DeviceNodes {
			files = append(files, strings.TrimPrefix(node.Path, "/dev/infiniband/"))
		}
	}
	if got := strings.Join(files, " "); got != want {
		f.t.Errorf("%s gives %q, want %q", name, got, want)
	}
}

func (f *fixture) expectDefined(name string, want bool) {
	f.t.Helper()
	if isDefined := f.resolve(name) != nil; isDefined != want {
		f.t.Errorf("%s: defined is %t", name, isDefined)
	}
}

func (f *fixture) has(file string) bool {
	_, err := os.Stat(f.folder.path(file))
	return err == nil
}

// writeForeign writes a spec in which each name gives the file "foreign".
func (f *fixture) writeForeign(file, kind string, names ...string) {
	text := "cdiVersion: 0.5.0\nkind: " + kind + "\ndevices:"
	for _, name := range names {
		text += fmt.Sprintf("\n- {name: %q, containerEdits: {deviceNodes: [{path: foreign}]}}", name)
	}
	f.Write("/var/run/cdi/"+file, text)
}

// swapAdapters gives each adapter the name and the device files of the other, as a driver reload can.
func (f *fixture) swapAdapters() {
	adapters := fakehost.GPUNode(2)
	adapters[0].Name, adapters[1].Name = adapters[1].Name, adapters[0].Name
	f.Remove("mlx5_0")
	f.Remove("mlx5_1")
	f.NumberFilesFrom(0)
	f.Add(adapters[1], adapters[0])
}

// leaveNoRoom makes each write fail, while the specs can still be read and removed.
// It moves them to a folder in which the path of a spec fits PATH_MAX, and that of a draft does not.
func (f *fixture) leaveNoRoom() {
	f.t.Helper()
	const length = 4040
	deep := f.Root
	for len(deep) < length-100 {
		deep += "/" + strings.Repeat("d", 49)
	}
	deep += "/" + strings.Repeat("d", length-len(deep)-1)
	rig.Must(f.t, os.MkdirAll(filepath.Dir(deep), 0o755))
	rig.Must(f.t, os.Rename(f.folder.dir, deep))
	f.folder.dir = deep
	for name, file := range f.folder.files {
		file.Path = f.folder.path(name)
	}
}

var causeAndHint = regexp.MustCompile(`not a directory: check that /var/run/cdi is mounted writable`)

func TestAnInstanceWithNoDutyTouchesNothing(t *testing.T) {
	f := newFixture(t)
	f.sync(each)
	f.restart(Duties{})
	f.swapAdapters()
	f.syncAfter(unusedTime, whole)
	f.expectDefined(wholeName, false)
	f.expectDefined(eachName+first, true)
}

func TestADamagedSpecIsMended(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"deleted":          os.Remove,
		"emptied in place": func(path string) error { return os.Truncate(path, 0) },
		"overwritten":      func(path string) error { return os.WriteFile(path, []byte("{}"), 0o644) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(withHook)
			for _, file := range []string{poolFile("rdma/ib"), hookFile("rdma/ib"), originalFile} {
				rig.Must(t, damage(f.folder.path(file)))
			}
			f.sync(withHook)
			f.expectFiles(wholeName, "uverbs0 uverbs1")
			f.expectDefined(hookName, true)
			f.expectDefined(originalKind+"="+first, true)
		})
	}
}

func TestTryChangesNoSpecAndLeavesTheFilesToTheOtherInstance(t *testing.T) {
	f := newFixture(t)
	f.sync(whole)
	f.writeForeign(poolFile("rdma/ib"), grant.DeviceKind, "rdma_ib")
	if result := f.folder.Try(f.contents(withHook)); len(result.Unwritten) > 0 || result.Err != nil {
		t.Errorf("the trial gives %+v", result)
	}
	if !f.folder.isIntact() {
		t.Error("it would fight over the spec")
	}
	f.expectFiles(wholeName, "foreign")
	f.expectDefined(hookName, false)
}

func TestSyncAndTryTellWhichPoolsLackASpec(t *testing.T) {
	f := newFixture(t)
	f.Write("/var/run/cdi", "not a folder")
	const empty = `{"resourceName": "empty", "rdmaHcaMax": 1, "devices": "none"}`
	for name, result := range map[string]Result{"Try": f.folder.Try(f.contents(whole + empty)), "Sync": f.folder.Sync(f.contents(whole + empty))} {
		if len(result.Unwritten) != 1 || !causeAndHint.MatchString(result.Unwritten["rdma/ib"]) {
			t.Errorf("%s gives %v", name, result.Unwritten)
		}
		if hasOtherFailure := result.Err != nil; hasOtherFailure != (name == "Sync") { // no pool needs the original's names
			t.Errorf("%s gives the error %v", name, result.Err)
		}
	}
}

func TestTwoInstallationsKeepEachOthersNames(t *testing.T) {
	one := newFixture(t)
	two := one.anotherInstallation()
	for range 2 {
		one.syncAfter(unusedTime, strings.Replace(withHook, "ib*", "ib0", 1))
		two.syncAfter(unusedTime, strings.Replace(each, "ib*", "ib1", 1))
	}
	one.expectFiles(wholeName, "uverbs0")
	one.expectDefined(hookName, true)
	one.expectFiles(eachName+second, "rdma_cm uverbs1")
	one.expectFiles(originalKind+"="+first, "issm0 rdma_cm umad0 uverbs0")
	one.expectFiles(originalKind+"="+second, "issm1 rdma_cm umad1 uverbs1")
	if !one.folder.isIntact() || !two.folder.isIntact() {
		t.Error("they would fight")
	}
}
