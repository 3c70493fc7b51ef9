package inventory

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestALoneNetdevIsNotAskedForItsPortName(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.Write(h.NetdevDir("eth0")+"/phys_port_name", "pf0vf0")
	s, spy := spiedScanner(h)
	host, err := s.once()
	rig.Must(t, err)
	expectEqual(t, "the role", host.Devices[0].Netdevs[0].Role, rdma.Own)
	expectEqual(t, "the reads of phys_port_name", spy.count("phys_port_name"), 0)
}

func TestAnEthernetNetdevWithAnotherIflinkIsNoIPoIBChild(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.Write(h.NetdevDir("eth0")+"/iflink", "1")
	expectEqual(t, "the role", scan(t, h.Root).Devices[0].Netdevs[0].Role, rdma.Own)
}

func TestAnUpperIsListedOnceForEachPortBelowIt(t *testing.T) {
	h := newHost(t, fakehost.Adapter{
		Name: "mlx4_0", PCI: pf, Ports: slices.Concat(fakehost.RoCE("eth0"), fakehost.RoCE("eth1")),
	})
	h.Bond("bond0", "eth0", "eth1")
	h.Link(h.NetdevDir("eth0")+"/upper_gone", "/sys/devices/gone")
	expectEqual(t, "the netdevs", netdevViews(scan(t, h.Root).Devices[0].Netdevs), []netdevView{
		{Name: "eth0", Role: rdma.Own, Port: 1},
		{Name: "eth1", Role: rdma.Own, Port: 2},
		{Name: "bond0", Role: rdma.Upper, Port: 1},
		{Name: "bond0", Role: rdma.Upper, Port: 2},
	})
}

func TestWhatIsAboveARepresentorDoesNotBelongToTheDevice(t *testing.T) {
	h := newHost(t)
	h.AddSwitchdev("mlx5_0", pf, "p0")
	before := scan(t, h.Root).Devices[0].Netdevs
	h.Stack("ovs-system", "rep0")
	expectEqual(t, "the netdevs", scan(t, h.Root).Devices[0].Netdevs, before)
}

func TestASoftwareDeviceWhoseNetdevIsInAPodHasNone(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "rxe0", Ports: fakehost.RoCE("eth0")})
	h.MoveIntoPod("eth0")
	expectEqual(t, "the netdevs", scan(t, h.Root).Devices[0].Netdevs, nil)
}
