package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestOnlyAMellanoxInfiniBandPFMayBeABridge(t *testing.T) {
	for _, c := range []struct {
		kind   rdma.Kind
		vendor string
		layer  rdma.LinkLayer
		want   bool
	}{
		{kind: rdma.PF, vendor: "15b3", layer: rdma.InfiniBand, want: true},
		{kind: rdma.VF, vendor: "15b3", layer: rdma.InfiniBand},
		{kind: rdma.PF, vendor: "8086", layer: rdma.InfiniBand},
		{kind: rdma.PF, vendor: "15b3", layer: rdma.Ethernet},
	} {
		d := rdma.Device{Kind: c.kind, PCI: rdma.PCI{Vendor: c.vendor}, Ports: []rdma.Port{{LinkLayer: c.layer}}}
		if got := mayBeBridge(d); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAVPDIsReadUntilItHasAnsweredAndAgainForANewCard(t *testing.T) {
	adapter := fakehost.Adapter{Name: "mlx5_0", PCI: pf}
	h := newHost(t, adapter, fakehost.Adapter{PCI: pf2}, fakehost.Adapter{PCI: "0000:3b:00.2", PF: pf})
	h.Write(pciBusDir+"/0000:3b:00.2/vpd", bridgeMark) // the VPD of a VF never counts
	file := functionDir(h, "mlx5_0") + "/vpd"
	s := newScanner(newTree(h.Root), nil)
	for _, step := range []struct {
		name       string
		change     func()
		wantKind   rdma.Kind
		wantUnread bool
	}{
		{name: "no VPD", change: func() {}, wantKind: rdma.PF},
		{name: "unreadable", change: func() { h.Break(file) }, wantKind: rdma.PF, wantUnread: true},
		{
			name: "readable",
			change: func() {
				h.Delete(file)
				h.Write(file, "plain")
			},
			wantKind: rdma.PF,
		},
		{name: "not read again", change: func() { h.Write(file, bridgeMark) }, wantKind: rdma.PF},
		{
			name: "a new card",
			change: func() {
				h.Remove("mlx5_0")
				rescan(t, s)
				h.Add(adapter)
			},
			wantKind: rdma.Management,
		},
	} {
		step.change()
		host, err := s.once()
		rig.Must(t, err)
		expectEqual(t, step.name+": the kind", host.Devices[0].Kind, step.wantKind)
		expectEqual(t, step.name+": unread", host.Devices[0].VPDUnread, step.wantUnread)
	}
}
