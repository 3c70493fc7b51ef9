package inventory

import (
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestARenameDuringAListingLosesNoDevice(t *testing.T) {
	// The rename comes when the listing first looks at such a path.
	for _, moment := range []string{devDir, "/sys/class/infiniband_verbs", classDir + "/mlx5_0"} {
		h := fakehost.New(t.TempDir())
		h.Add(fakehost.GPUNode(2)...)
		tree, isRenamed := newTree(h.Root), false
		tree.visit = func(path, _ string) {
			if strings.HasPrefix(path, moment) && !isRenamed {
				isRenamed = true
				h.Rename("mlx5_0", "rail0")
			}
		}
		l := tree.listing()
		if len(l.entries) != 2 || l.entries[1].name != "rail0" || len(l.files.byDevice["rail0"]) == 0 {
			t.Errorf("with a rename at %s, got %+v and the files %v", moment, l.entries, l.files.byDevice)
		}
	}
}
