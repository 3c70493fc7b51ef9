package inventory

import (
	"strings"
	"sync"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestARenameDuringAListingLosesNoDevice(t *testing.T) {
	// The rename comes when the listing first looks at such a path.
	for _, moment := range []string{devDir, "/sys/class/infiniband_verbs", classDir + "/mlx5_0", classDir + "/mlx5_1"} {
		h := newHost(t, fakehost.GPUNode(2)...)
		rename := sync.OnceFunc(func() { h.Rename("mlx5_0", "renamed") })
		tree := newTree(h.Root)
		tree.visit = func(path, _ string) {
			if strings.HasPrefix(path, moment) {
				rename()
			}
		}
		l := tree.listing()
		if len(l.entries) != 2 || l.entries[1].name != "renamed" || !l.files.hasUverbs("renamed") {
			t.Errorf("with a rename at %s, got %+v and the files %v", moment, l.entries, l.files.byDevice)
		}
	}
}

func TestAListingIsRepeatedOnlyWhileADeviceIsMissing(t *testing.T) {
	h := newHost(t, fakehost.XDR(0, pf)...)
	tree, spy := spiedTree(h)
	tree.listing()
	expectEqual(t, "the listings of a steady host", spy.count("rdma_cm"), 1)

	h.Link(classDir+"/dangling", "/sys/devices/gone")
	tree, spy = spiedTree(h)
	expectEqual(t, "the devices beside a dangling link", len(tree.listing().entries), 1)
	expectEqual(t, "the listings with a dangling link", spy.count("rdma_cm"), 3)
}

func TestAnUnreadableFolderIsAnErrorAndNotAnEmptyHost(t *testing.T) {
	for _, dir := range []string{classDir, devDir, "/sys/class/infiniband_verbs"} {
		h := newHost(t)
		h.Write(dir, "not a folder")
		_, err := Scan(h.Root, nil)
		expectError(t, err, dir+": not a directory")
	}
}

func TestAHostWithoutDevicesIsNotAskedForItsMode(t *testing.T) {
	h := newHost(t)
	h.SetExclusive(true)
	expectEqual(t, "exclusive without a device", scan(t, h.Root).Exclusive, false)
	h.Add(fakehost.GPUNode(1)...)
	expectEqual(t, "exclusive with a device", scan(t, h.Root).Exclusive, true)
}

func TestTheParentOfADeviceIsItsLinkOrTheFolderAboveIt(t *testing.T) {
	h := newHost(t)
	h.Link("/sys/devices/a/infiniband/linked/device", "/sys/devices/b")
	for dir, want := range map[string]string{
		"/sys/devices/a/infiniband/linked":   "/sys/devices/b",
		"/sys/devices/a/infiniband/unlinked": "/sys/devices/a",
		"/sys/class/infiniband/copied":       "",
	} {
		expectEqual(t, dir, newTree(h.Root).parentOf(dir), want)
	}
}
