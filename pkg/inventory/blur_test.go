package inventory

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestASnapshotHidesEachAddressAndStillTellsTheWay(t *testing.T) {
	prefix := netip.MustParsePrefix
	via := func(to, gateway string) rdma.Route {
		return rdma.Route{To: prefix(to), Gateway: netip.MustParseAddr(gateway), Table: 100, Rank: 1, Cost: 2}
	}
	ipv4, ipv6 := prefix("10.8.0.74/31"), prefix("fd02:1:0:ee::abcd/64")
	recorded, err := json.Marshal(factsOf(rdma.Host{Devices: []rdma.Device{{Netdevs: []rdma.Netdev{{
		Name: "eth0", Addresses: []netip.Prefix{ipv4}, Leases: []netip.Prefix{ipv6},
		Routes: map[netip.Prefix][]rdma.Route{
			ipv4: {via("10.8.1.77/32", "10.8.0.75"), via("10.8.1.78/32", "10.8.0.75"), via("10.0.0.0/8", "fe80::beef")},
			ipv6: {via("::/0", "fe80::beef")},
		},
	}}}}}))
	rig.Must(t, err)
	for _, secret := range []string{".74", ".75", ".77", ":ee:", "abcd", "beef"} {
		if strings.Contains(string(recorded), secret) {
			t.Errorf("%s is in %s", secret, recorded)
		}
	}

	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf, Ports: fakehost.RoCE("eth0")})
	h.Write(factsFile, string(recorded))
	n := scan(t, h.Root).Devices[0].Netdevs[0]
	expectEqual(t, "the routes", n.Routes, map[netip.Prefix][]rdma.Route{
		prefix("10.8.0.64/31"): {via("10.8.1.64/28", "0.0.0.1"), via("10.0.0.0/8", "0.0.0.2")},
		prefix("fd02:1::/64"):  {via("::/0", "0.0.0.2")},
	})
	expectEqual(t, "the addresses are hidden", n.Hides(n.Addresses[0]) && n.Hides(n.Leases[0]), true)
}
