package selector

import (
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestSpecialDevicesJoinOnlyIfTheSelectorsOptIn(t *testing.T) {
	rawPort := rdma.Port{LinkLayer: rdma.Ethernet, RawEthernet: true}
	raw := rdma.Device{Name: "raw0", Kind: rdma.PF, Ports: []rdma.Port{rawPort}}
	halfRaw := rdma.Device{Name: "half0", Kind: rdma.PF, Ports: []rdma.Port{rawPort, ethernet[0]}}
	gaudi := rdma.Device{Name: "hlib_0", Kind: rdma.Accelerator, PCI: rdma.PCI{Vendor: "1da3"}, Ports: ethernet}
	vfOnHost := rdma.Device{Name: "mlx5_6", Kind: rdma.VF, Ports: ethernet, Netdevs: []rdma.Netdev{{Name: "vf0"}}}
	anyEthernet := Selector{LinkTypes: {"ether"}}
	for _, c := range []struct {
		device  rdma.Device
		include Selector
		// wantOut starts the reason. It is empty for a device that joins.
		wantOut string
	}{
		{device: vfInPod, include: anyEthernet, wantOut: "it is a VF with no netdev on the host"},
		{device: vfInPod, include: Selector{LinkTypes: {"ether"}, Kinds: {"vf"}}},
		{device: vfInPod, include: Selector{PFNames: {"p0"}}},
		{device: vfOnHost, include: anyEthernet},
		{device: sf, include: Selector{PFNames: {"p0"}}, wantOut: "its kind is sf"},
		{device: sf, include: Selector{RDMADevices: {"mlx5_[2-3]"}}},
		{device: rxe, include: anyEthernet, wantOut: "its kind is software"},
		{device: rxe, include: Selector{IfNames: {"eth0"}}},
		{device: bridge, include: Selector{RDMADevices: {"mlx5_*"}}, wantOut: "it is an NVSwitch management bridge"},
		{
			device: bridge, include: Selector{PCIAddresses: {"0000:05:*"}, BoardIDs: {"MT_0000001121"}},
			wantOut: "it is an NVSwitch management bridge",
		},
		{device: bridge, include: Selector{RDMADevices: {"mlx5_4"}}},
		{device: bridge, include: Selector{PCIAddresses: {"0000:05:00.0"}}},
		{device: bridge, include: Selector{Kinds: {"management"}}},
		{device: raw, include: anyEthernet, wantOut: "it is raw Ethernet only"},
		{device: raw, include: Selector{Kinds: {"pf"}}, wantOut: "it is raw Ethernet only"},
		{device: raw, include: Selector{RDMADevices: {"raw*"}}},
		{device: halfRaw, include: anyEthernet},
		{device: unidentified, include: anyEthernet},
		{device: gaudi, include: anyEthernet, wantOut: "it is an accelerator"},
		{device: gaudi, include: Selector{Vendors: {"1da3"}}},
		{device: gaudi, include: Selector{Kinds: {"accelerator"}}},
	} {
		v := Compile(c.include, nil).Match(c.device)
		wantIn := c.wantOut == ""
		if v.In != wantIn || !strings.HasPrefix(v.Reason, c.wantOut) {
			t.Errorf("%s by %v: got %+v, want In %t and the reason %q", c.device.Name, c.include, v, wantIn, c.wantOut)
		}
	}
}
