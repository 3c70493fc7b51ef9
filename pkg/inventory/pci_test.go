package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestAFunctionHasItsBridgesAndPrefersTheIDsInItsModalias(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	h.Write(functionDir(h, "mlx5_0")+"/device", "0xffff")
	expectEqual(t, "the function", scan(t, h.Root).Devices[0].PCI, rdma.PCI{
		Address: "0000:13:00.0", Vendor: "15b3", DeviceID: "1021", Driver: "mlx5_core",
		Bridges: []string{"pci0000:10", "0000:10:01.0", "0000:11:00.0", "0000:12:00.0"},
	})
}

func TestSiblingsAreTheOtherFunctionsOfTheCard(t *testing.T) {
	const bridge = "/sys/devices/pci0000:3b/"
	h := newHost(t)
	for _, name := range []string{pf, pf2, pf + ":pcie001", "0000:3b:01.0"} {
		h.Mkdir(bridge + name)
	}
	expectEqual(t, "the siblings", newTree(h.Root).siblings(bridge+pf), []string{bridge + pf2})
}
