package selector

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestValuesAreWhatADeviceHasUnderAKey(t *testing.T) {
	twoEthernetPorts := rdma.Device{Ports: slices.Repeat(ethernet, 2)}
	for _, c := range []struct {
		key    Key
		device rdma.Device
		want   []string
	}{
		{key: Vendors, device: twoPorts, want: []string{"15b3"}},
		{key: Vendors, device: rxe, want: nil},
		{key: DeviceIDs, device: twoPorts, want: []string{"1003"}},
		{key: Drivers, device: twoPorts, want: []string{"mlx4_core"}},
		{key: IfNames, device: twoPorts, want: []string{"ib0", "ibp59s0", "eth1", "bond0"}},
		{key: IfNames, device: switchdev, want: []string{"p0"}},
		{key: LinkTypes, device: twoPorts, want: []string{"infiniband", "ether"}},
		{key: LinkTypes, device: twoEthernetPorts, want: []string{"ether"}},
		{key: RDMADevices, device: twoPorts, want: []string{"mlx4_0"}},
		{key: PCIAddresses, device: twoPorts, want: []string{"0000:3b:00.0"}},
		{key: PFNames, device: vfInPod, want: []string{"p0"}},
		{key: NUMANodes, device: switchdev, want: []string{"0"}},
		{key: NUMANodes, device: intel, want: nil},
		{key: Kinds, device: sf, want: []string{"sf"}},
		{key: BoardIDs, device: bridge, want: []string{"MT_0000001121"}},
	} {
		if got := c.key.Values(c.device); !slices.Equal(got, c.want) {
			t.Errorf("%s of %s: got %q, want %q", c.key, c.device.Name, got, c.want)
		}
	}
}
