package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestOnlyADeviceWithSeveralPortsAndEthernetMayHaveRepresentorPorts(t *testing.T) {
	ib, ethernet := rdma.Port{LinkLayer: rdma.InfiniBand}, rdma.Port{LinkLayer: rdma.Ethernet}
	for _, c := range []struct {
		name  string
		ports []rdma.Port
		want  bool
	}{
		{name: "one Ethernet port", ports: []rdma.Port{ethernet}},
		{name: "two InfiniBand ports", ports: []rdma.Port{ib, ib}},
		{name: "one of each", ports: []rdma.Port{ib, ethernet}, want: true},
	} {
		expectEqual(t, c.name, mayHaveRepresentorPorts(rdma.Device{Ports: c.ports}), c.want)
	}
}

func TestPhysicalPortsComeFromNetlinkOrFromTheShapeOfTheCard(t *testing.T) {
	own := func(name string, port int) rdma.Netdev { return rdma.Netdev{Name: name, Role: rdma.Own, Port: port} }
	representor := rdma.Netdev{Name: "rep0", Role: rdma.Representor}
	twoPorts := []rdma.Port{{Number: 1}, {Number: 2}}
	threePorts := []rdma.Port{{Number: 1}, {Number: 2}, {Number: 3}}
	for _, c := range []struct {
		name        string
		device      rdma.Device
		spare       []rdma.Netdev
		portNetdevs map[int]string
		want        rdma.Device
	}{
		{
			name:        "a plain card keeps a port whose netdev is in a pod",
			device:      rdma.Device{Ports: twoPorts, Netdevs: []rdma.Netdev{own("p0", 1)}},
			portNetdevs: map[int]string{2: "p0"},
			want: rdma.Device{
				Ports: []rdma.Port{{Number: 1}, {Number: 2, Netdev: "p0"}}, Netdevs: []rdma.Netdev{own("p0", 2)},
			},
		},
		{
			name:        "switchdev loses the port of its representor",
			device:      rdma.Device{Ports: twoPorts, Netdevs: []rdma.Netdev{own("p0", 1), representor}},
			portNetdevs: map[int]string{1: "rep0", 2: "p0"},
			want: rdma.Device{
				Ports: []rdma.Port{{Number: 2, Netdev: "p0"}}, Netdevs: []rdma.Netdev{own("p0", 2), representor},
			},
		},
		{
			name:        "netlink names only a spare netdev",
			device:      rdma.Device{Ports: threePorts, Netdevs: []rdma.Netdev{own("p0", 1)}},
			spare:       []rdma.Netdev{own("p1", 1), own("unrelated", 1)},
			portNetdevs: map[int]string{3: "p1"},
			want: rdma.Device{
				Ports: []rdma.Port{{Number: 3, Netdev: "p1"}}, Netdevs: []rdma.Netdev{own("p0", 1), own("p1", 3)},
			},
		},
		{
			name:        "netlink names only a representor",
			device:      rdma.Device{Ports: twoPorts, Netdevs: []rdma.Netdev{own("p0", 1), representor}},
			portNetdevs: map[int]string{1: "rep0"},
			want:        rdma.Device{Ports: twoPorts[1:], Netdevs: []rdma.Netdev{own("p0", 2), representor}},
		},
		{
			name:   "a plain card without netlink takes no spare netdev",
			device: rdma.Device{Ports: twoPorts, Netdevs: []rdma.Netdev{own("p0", 1), own("p1", 2)}},
			spare:  []rdma.Netdev{own("unrelated", 1)},
			want:   rdma.Device{Ports: twoPorts, Netdevs: []rdma.Netdev{own("p0", 1), own("p1", 2)}},
		},
		{
			name:   "planes without netlink",
			device: rdma.Device{Ports: threePorts, Netdevs: []rdma.Netdev{own("p0", 1)}},
			spare:  []rdma.Netdev{own("p1", 1)},
			want: rdma.Device{
				Ports: threePorts, Netdevs: []rdma.Netdev{own("p0", 0), own("p1", 0)}, PhysicalPortsUnknown: true,
			},
		},
	} {
		expectEqual(t, c.name, withPhysicalPorts(c.device, c.spare, c.portNetdevs), c.want)
	}
}
