package cdi

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	library "tags.cncf.io/container-device-interface/pkg/cdi"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestNamesAreStableAndFollowTheHardware(t *testing.T) {
	f := newFixture(t)
	f.Remove("mlx5_0")
	f.Remove("mlx5_1")
	f.sync(whole + each)
	f.expectDefined(wholeName, false)

	f.Add(fakehost.GPUNode(2)...)
	f.sync(whole + each)
	f.expectFiles(wholeName, "uverbs2 uverbs3")
	f.expectFiles(eachName+second, "rdma_cm uverbs3")

	f.Remove("mlx5_1")
	f.sync(whole)
	f.expectFiles(wholeName, "uverbs2")
	f.expectDefined(eachName+first, false)
}

func TestAContainerCanHaveSeveralPools(t *testing.T) {
	f := newFixture(t)
	long := fmt.Sprintf(`{"resourcePrefix": "9.%s", "resourceName": "%s", "rdmaHcaMax": 1, "devices": "ib0"}`,
		strings.Repeat("p", 240), strings.Repeat("n", 63))
	f.sync(whole + each + long)
	annotations := map[string]string{}
	for _, p := range f.folder.snapshot.Pools {
		maps.Copy(annotations, p.GrantOf(p.Members).Answer(true).Annotations)
	}
	_, names, err := library.ParseAnnotations(annotations)
	if err != nil || len(names) != 4 {
		t.Fatalf("got %v, %v", names, err)
	}
	for _, name := range names {
		device := f.resolve(name)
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

func TestASpecIsWrittenAgainAtStartAndForNewNumbers(t *testing.T) {
	f := newFixture(t)
	contents := f.contents(each)
	f.folder.Sync(contents)
	path := f.folder.path(poolFile("rdma/each"))
	for _, step := range []struct {
		name        string
		change      func()
		isRewritten bool
	}{
		{name: "nothing", change: func() {}},
		{name: "a start", change: func() { f.folder = NewFolder(f.Root, allDuties) }, isRewritten: true},
		{name: "a new minor", change: func() { contents.Snapshot.Host.Devices[0].Files[0].Number++ }, isRewritten: true},
	} {
		before, _ := os.Stat(path)
		step.change()
		err := f.folder.Sync(contents).Err
		if after, _ := os.Stat(path); err != nil || os.SameFile(before, after) == step.isRewritten {
			t.Errorf("after %s, rewritten is %t: %v", step.name, !step.isRewritten, err)
		}
	}
}

func TestOnlyRootGetsTheFilesThatManageTheFabric(t *testing.T) {
	f := newFixture(t)
	f.sync(`{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib0", "deviceFiles": ["uverbs", "umad", "issm"]}`)
	for _, name := range []string{wholeName, originalKind + "=" + first} {
		for _, node := range f.resolve(name).ContainerEdits.DeviceNodes {
			isOwnedByRoot := node.UID != nil && *node.UID == 0 && node.GID != nil && *node.GID == 0
			isOnlyForRoot := isOwnedByRoot && node.FileMode != nil && *node.FileMode == 0o600
			manages := strings.Contains(node.Path, "umad") || strings.Contains(node.Path, "issm")
			if isOnlyForRoot != manages {
				t.Errorf("%s gives %+v", name, node)
			}
		}
	}
}
