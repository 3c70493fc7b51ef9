package rdma

import "testing"

func TestADeviceIsBelowARouteByItsInterfacesNameAndAddress(t *testing.T) {
	d := Device{Netdevs: []Netdev{
		{Name: "eth0", Address: "02:01", LinkLayer: Ethernet},
		{Name: "ib0", LinkLayer: InfiniBand},
	}}
	for route, want := range map[DefaultRoute]bool{
		{Netdev: "eth0", HardwareAddress: "02:01"}: true,
		{Netdev: "eth0"}: true,
		{Netdev: "eth0", HardwareAddress: "02:02"}: false,
		{Netdev: "eth1", HardwareAddress: "02:01"}: false,
		{Netdev: "ib0"}: false,
	} {
		if got := d.IsBelow(route); got != want {
			t.Errorf("%+v gives %t", route, got)
		}
	}
}
