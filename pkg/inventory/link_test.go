package inventory

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/vishvananda/netlink/nl"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestALinkOfTheSameNameElsewhereIsLeftAlone(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("lo")})
	h.UseNetlink()
	h.Write(h.NetdevDir("lo")+"/ifindex", "1") // only the address tells it from the real lo
	if _, err := liveLink(scan(t, h.Root).Devices[0].Netdevs[0], nil); !errors.Is(err, ErrNoLink) {
		t.Error("the simulated lo was taken for the real one")
	}
	h.Write(h.NetdevDir("lo")+"/address", "00:00:00:00:00:00")
	if _, err := liveLink(scan(t, h.Root).Devices[0].Netdevs[0], nil); err != nil {
		t.Error("the real lo was not recognised")
	}
}

func TestALinkRequestDoesNotAskForTheDetailsOfVFs(t *testing.T) {
	request := linkRequest(1).Serialize()
	mask := binary.NativeEndian.Uint32(request[len(request)-4:])
	if mask&nl.RTEXT_FILTER_VF != 0 {
		t.Errorf("the mask is %#x", mask)
	}
}

func TestSetUpRaisesOnlyTheLinkThatWasScanned(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		n := netdevOf(rig.AddLink(t, rig.Veth("eth0")), rdma.Own)
		for name, other := range map[string]rdma.Netdev{
			"another index":   {Name: n.Name, Index: 999, Address: n.Address},
			"another name":    {Name: "eth1", Index: n.Index, Address: n.Address},
			"another address": {Name: n.Name, Index: n.Index, Address: "02:00:00:00:00:01"},
		} {
			if raised, err := SetUp(other); raised || !errors.Is(err, ErrNoLink) {
				t.Errorf("%s: got %t, %v", name, raised, err)
			}
		}

		raised, err := SetUp(n)
		rig.Must(t, err)
		expectEqual(t, "a link that is down was raised", raised, true)
		raised, err = SetUp(n)
		rig.Must(t, err)
		expectEqual(t, "a link that is up was raised", raised, false)
	})
}
