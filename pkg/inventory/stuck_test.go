package inventory

import (
	"testing"
	"testing/synctest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestTheNetdevsOfAStuckDeviceAreStillRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.GPUNode(2)...)
		s, spy := spiedScanner(h)
		rescan(t, s)
		release := spy.block(t, h.Dir("mlx5_0")+"/ports/1/state")
		nameIn := func(host rdma.Host) string { return host.Devices[0].Netdevs[0].Name }

		h.RenameNetdev("ib0", "storage0")
		expectEqual(t, "while the scan's own read is stuck", nameIn(rescan(t, s)), "storage0")
		h.RenameNetdev("storage0", "storage1")
		expectEqual(t, "while an earlier read is stuck", nameIn(rescan(t, s)), "storage1")
		release()
		expectEqual(t, "once that read has ended with the old name", nameIn(hostOf(t, s)), "storage1")
		h.RenameNetdev("storage1", "ib0")
		expectEqual(t, "once the device answers", nameIn(rescan(t, s)), "ib0")
	})
}

func TestAStuckDeviceOfAnyKindKeepsTheSameNetdevs(t *testing.T) {
	for name, shape := range fakehost.Shapes {
		synctest.Test(t, func(t *testing.T) {
			h := newHost(t)
			shape.Build(h)
			s := newScanner(newTree(h.Root), nil)
			before := rescan(t, s)
			for _, device := range s.devices {
				occupy(device)
			}
			expectEqual(t, name, rescan(t, s).Devices, before.Devices)
		})
	}
}

func TestAStuckDeviceDoesNotTakeTheNetdevOfAnotherFunction(t *testing.T) {
	h := newHost(t,
		fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("p0")},
		fakehost.Adapter{PCI: pf2, Ports: fakehost.RoCE("p1")},
	)
	last := scan(t, h.Root).Devices[0].Netdevs
	expectEqual(t, "the netdevs", newTree(h.Root).netdevsWithoutFirmware(functionDir(h, "mlx5_0"), last), last)
}
