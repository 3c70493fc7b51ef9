package grant

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestATaskHasTodaysNames(t *testing.T) {
	link := func(name, address string, port int) []rdma.Netdev {
		return []rdma.Netdev{{Name: name, Port: port, Addresses: []netip.Prefix{netip.MustParsePrefix(address)}}}
	}
	ports := []rdma.Port{{Number: 1}, {Number: 2}}
	host := rdma.Host{Devices: []rdma.Device{
		{Key: "a", Name: "mlx5_0", Ports: ports, Netdevs: link("eth0.7", "192.168.20.7/24", 1)},
		{Key: "b", Name: "mlx5_1", Ports: ports},
		{Key: "active", Name: "mlx5_2", Ports: ports, Netdevs: link("bond0", "192.168.20.8/24", 1)},
		{Key: "backup", Name: "mlx5_3", Ports: ports, Netdevs: link("bond0", "192.168.20.8/24", 2)},
	}}
	rail := network("192.168.20.0/24", "10.20.0.0/16")
	const start = `"rail":{"Host":"192.168.20.0/24","Pod":"10.20.0.0/16",`
	for name, c := range map[string]struct {
		hook Hook
		want string
	}{
		"locked memory":             {hook: Hook{Memlock: 1024}, want: `"memlock":1024}`},
		"an interface":              {hook: Hook{Network: rail, Port: 1, Key: "a"}, want: start + `"key":"a","device":"mlx5_0","port":1,"parent":"eth0.7"}}`},
		"an adapter with no parent": {hook: Hook{Network: rail, Port: 1, Key: "b"}, want: start + `"key":"b","device":"mlx5_1","port":1,"parent":""}}`},
		"an adapter that is gone":   {hook: Hook{Network: rail, Port: 1, Key: "c"}, want: start + `"key":"c","device":"","port":1,"parent":""}}`},
		"a bond without its address": {
			hook: Hook{Network: network("192.168.21.0/24", "10.21.0.0/16"), Port: 1, Key: "active"},
			want: `"rail":{"Host":"192.168.21.0/24","Pod":"10.21.0.0/16",` +
				`"key":"active","device":"mlx5_2","port":1,"parent":"","bondedPorts":[{"device":"mlx5_3","port":2}]}}`,
		},
		"a bond of two adapters": {
			hook: Hook{Network: rail, Port: 1, Key: "active"},
			want: start + `"key":"active","device":"mlx5_2","port":1,"parent":"bond0","bondedPorts":[{"device":"mlx5_3","port":2}]}}`,
		},
	} {
		if got, err := json.Marshal(c.hook.Task(host, nil)); err != nil || string(got) != `{"name":"`+c.hook.Name()+`",`+c.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestATaskHasTheGatewayThatLeadsToTheOtherNetworks(t *testing.T) {
	address := netip.MustParsePrefix("192.168.20.7/24")
	rail, otherLeaf := network("192.168.20.0/24", "10.20.0.0/16"), network("192.168.21.0/24", "10.21.0.0/16")
	route := rdma.Route{To: otherLeaf.Host, Gateway: netip.MustParseAddr("192.168.20.254")}
	host := rdma.Host{Devices: []rdma.Device{{Key: "a", Netdevs: []rdma.Netdev{
		{Addresses: []netip.Prefix{address}, Routes: map[netip.Prefix][]rdma.Route{address: {route}}},
	}}}}
	if got := (Hook{Network: rail, Key: "a"}).Task(host, []rdma.Network{rail, otherLeaf}).Interface.Gateway; got != route.Gateway {
		t.Errorf("got %s", got)
	}
}

func TestAnInterfacesNameTellsItsParent(t *testing.T) {
	if index, ok := ParseInterfaceName(InterfaceName(70)); index != 70 || !ok || InterfaceName(70) != "rdmapod70" {
		t.Errorf("%s gives %d, %t", InterfaceName(70), index, ok)
	}
	for _, name := range []string{"eth0", "70", "rdmapod", "rdmapods"} {
		if _, ok := ParseInterfaceName(name); ok {
			t.Errorf("%s counts as the hook's", name)
		}
	}
}
