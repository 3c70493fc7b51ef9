package inventory

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestADeviceFileHasItsKindAndItsNumber(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf})
	// Making a device file needs root, so the test links to one that every machine has.
	h.Delete(devDir + "/uverbs0")
	rig.Must(t, os.Symlink(os.DevNull, h.Path(devDir+"/uverbs0")))
	want := rdma.File{Kind: rdma.Uverbs, Path: "/dev/infiniband/uverbs0", Number: unix.Mkdev(1, 3)}
	expectEqual(t, "the file", scan(t, h.Root).Devices[0].Files[0], want)
}
