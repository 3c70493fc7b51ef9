package cdi

import (
	"os"
	"slices"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestTheOriginalsNameStaysWhileItsAdapterIsOnTheHost(t *testing.T) {
	f := newFixture(t)
	onlyFirst := strings.Replace(whole, "ib*", "ib0", 1)
	f.sync(onlyFirst)
	f.expectFiles(originalKind+"="+first, "issm0 rdma_cm umad0 uverbs0")
	f.expectDefined(originalKind+"="+second, false)
	f.sync(whole)
	f.sync(onlyFirst)
	f.expectFiles(originalKind+"="+second, "issm1 rdma_cm umad1 uverbs1")
	f.Remove("mlx5_1")
	f.sync(onlyFirst)
	f.expectDefined(originalKind+"="+second, false)
}

func TestOnlyAPCIFunctionWithFilesHasOneOfTheOriginalsNames(t *testing.T) {
	f := newFixture(t)
	f.Add(fakehost.Adapter{Name: "mlx5_2", PCI: first}) // a second device on the same function
	contents := f.contents(`{"resourceName": "ib", "rdmaHcaMax": 1, "selectors": {"rdmaDevices": "*"}}`)
	if got := adaptersByAddress(contents.Snapshot, nil); len(got[first]) != 2 || len(got[second]) != 1 {
		t.Errorf("got %v", got)
	}
	devices := contents.Snapshot.Host.Devices
	devices[0].Kind, devices[1].Files, devices[2].PCI.Address = "sf", nil, ""
	if got := adaptersByAddress(contents.Snapshot, nil); len(got) > 0 {
		t.Errorf("an SF, a device without files and one without an address give %v", got)
	}
}

func TestOnlyTheOriginalsSpecsWhoseNamesWeDefineAreReplaced(t *testing.T) {
	f := newFixture(t)
	f.writeForeign("nvidia.com_ib.yaml", originalKind, first)
	f.writeForeign("nvidia.com_mixed.yaml", originalKind, second, "0000:ff:00.0")
	f.writeForeign("nvidia.com_gpu.yaml", "nvidia.com/gpu", first, originalKind[11:])
	f.writeForeign("nvidia.com_near.yaml", originalKind+"-other", first)
	f.writeForeign("k8s-rdma-shared-dp-by-hand.yaml", "example.com/x", "a")
	f.syncAfter(unusedTime, whole)
	f.expectFiles(originalKind+"="+first, "issm0 rdma_cm umad0 uverbs0")
	f.expectFiles(originalKind+"="+second, "foreign")
	f.expectFiles(originalKind+"=0000:ff:00.0", "foreign")
	for file, stays := range map[string]bool{
		"nvidia.com_ib.yaml": false, "nvidia.com_gpu.yaml": true, "nvidia.com_near.yaml": true, "k8s-rdma-shared-dp-by-hand.yaml": true,
	} {
		if f.has(file) != stays {
			t.Errorf("%s: stays is %t", file, !stays)
		}
	}
}

func TestASpecThatStaysCanMakeAnotherStay(t *testing.T) {
	ours, replaced := shareOutNames([]string{"a", "b", "c", "d"}, map[string][]string{
		"nvidia.com_1.yaml": {"a", "b"},
		"nvidia.com_2.yaml": {"c"},
		"other.yaml":        {"b"},
	})
	if !slices.Equal(ours, []string{"c", "d"}) || !slices.Equal(replaced, []string{"nvidia.com_2.yaml"}) {
		t.Errorf("our spec gets %v, and replaces %v", ours, replaced)
	}
}

func TestTheOriginalsSpecStaysIfOursCannotBeWritten(t *testing.T) {
	f := newFixture(t)
	f.writeForeign("nvidia.com_ib.yaml", originalKind, first)
	f.leaveNoRoom()
	if result := f.folder.Sync(f.contents(whole)); result.Err == nil || !f.has("nvidia.com_ib.yaml") {
		t.Errorf("got %+v", result)
	}
}

func TestTheFileOfTheFirstReleasesIsTakenOver(t *testing.T) {
	f := newFixture(t)
	f.sync(whole)
	f.restart(allDuties)
	rig.Must(t, os.Rename(f.folder.path(originalFile), f.folder.path(firstOriginalFile)))
	f.sync(strings.Replace(whole, "ib*", "ib0", 1))
	f.expectDefined(originalKind+"="+second, true)
	if f.has(firstOriginalFile) {
		t.Error("the old file is left")
	}
}

func TestWhichFilesMayDefineTheOriginalsNames(t *testing.T) {
	for file, want := range map[string]bool{
		"nvidia.com_ib.yaml": true, "other.json": true, firstOriginalFile: true, poolFile("rdma/ib"): false, "nvidia.com_ib.yaml.tmp": false,
	} {
		if got := mayDefineOriginalNames(file); got != want {
			t.Errorf("%s: got %t", file, got)
		}
	}
}
