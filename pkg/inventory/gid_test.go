package inventory

import (
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestGIDsAreTheEntriesInUse(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.SetGID("mlx5_0", 0, "::", "")
	h.SetGID("mlx5_0", 2, "fe80::", "")
	h.SetGID("mlx5_0", 9, "192.0.2.1", "eth0")
	h.Break(h.Dir("mlx5_0") + "/ports/1/gids/4")
	address := netip.MustParseAddr("192.0.2.1")
	expectEqual(t, "the GIDs", GIDs(rdma.Device{Dir: h.Dir("mlx5_0")}, h.Root, 1), []GID{
		{Index: 9, Address: address, Type: "IB/RoCE v1", Netdev: "eth0"},
		{Index: 10, Address: address, Type: "RoCE v2", Netdev: "eth0"},
	})
}

func TestOnlyAnRNICIsIWARP(t *testing.T) {
	h := newHost(t)
	for nodeType, want := range map[string]bool{"4: RNIC": true, "1: CA": false} {
		h.Write("/device/node_type", nodeType)
		expectEqual(t, nodeType, IsIWARP(rdma.Device{Dir: "/device"}, h.Root), want)
	}
}
