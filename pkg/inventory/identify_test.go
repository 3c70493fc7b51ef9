package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestADeviceThatNamesAParentNetdevIsSoftwareWhereverItIs(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "rxe0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.Write(h.Dir("rxe0")+"/parent", "eth0")
	d := scan(t, h.Root).Devices[0]
	expectEqual(t, "the kind", d.Kind, rdma.Software)
	expectEqual(t, "the key", d.Key, "rxe-eth0")
}

func TestSiwWithoutAGIDTakesItsNetdevFromNetlinkOrHasNone(t *testing.T) {
	h := newHost(t, fakehost.Adapter{Name: "siw0", Ports: fakehost.RoCE("eth0")})
	h.Delete(h.Dir("siw0") + "/parent")
	d := scan(t, h.Root).Devices[0]
	expectEqual(t, "the key without netlink", d.Key, "sw-siw0")
	expectEqual(t, "the netdevs without netlink", d.Netdevs, nil)

	h.SetPortNetdevs("siw0", map[int]string{1: "eth0"})
	d = scan(t, h.Root).Devices[0]
	expectEqual(t, "the key", d.Key, "sw-eth0")
	expectEqual(t, "the netdevs", netdevViews(d.Netdevs), []netdevView{{Name: "eth0", Role: rdma.Own, Port: 1}})
}

func TestOnlyAPFTakesTheNetdevsOfOtherFunctions(t *testing.T) {
	h := newHost(t,
		fakehost.Adapter{PCI: pf, Ports: fakehost.RoCE("p0")},
		fakehost.Adapter{Name: "vf", PCI: "0000:3b:00.2", PF: pf, Ports: fakehost.RoCE("vf0")},
	)
	h.Bond("bond0", "p0", "vf0")
	expectEqual(t, "the netdevs", netdevViews(scan(t, h.Root).Devices[0].Netdevs), []netdevView{
		{Name: "vf0", Role: rdma.Own, Port: 1},
		{Name: "bond0", Role: rdma.Upper, Port: 1},
	})
}

func TestThePortsOfSubDevicesAreCounted(t *testing.T) {
	d := scan(t, newHost(t, fakehost.XDR(0, pf)...).Root).Devices[0]
	expectEqual(t, "the sub-devices", d.SubDevices, []string{"smi0"})
	expectEqual(t, "their ports", d.SubPorts, 4)
}
