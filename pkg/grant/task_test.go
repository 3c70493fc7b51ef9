package grant

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestATaskHasTodaysNames(t *testing.T) {
	link := rdma.Netdev{Name: "eth0.7", Port: 1, Addresses: []netip.Prefix{netip.MustParsePrefix("192.168.20.7/24")}}
	host := rdma.Host{Devices: []rdma.Device{{Key: "a", Name: "mlx5_0", Netdevs: []rdma.Netdev{link}}, {Key: "b", Name: "mlx5_1"}}}
	rail := network("192.168.20.0/24", "10.20.0.0/16")
	const start = `{"rail":{"Host":"192.168.20.0/24","Pod":"10.20.0.0/16",`
	for name, c := range map[string]struct {
		hook Hook
		want string
	}{
		"locked memory":             {hook: Hook{Memlock: 1024}, want: `{"memlock":1024}`},
		"an interface":              {hook: Hook{Network: rail, Port: 1, Key: "a"}, want: start + `"key":"a","port":1,"device":"mlx5_0","parent":"eth0.7"}}`},
		"an adapter with no parent": {hook: Hook{Network: rail, Port: 1, Key: "b"}, want: start + `"key":"b","port":1,"device":"mlx5_1","parent":""}}`},
		"an adapter that is gone":   {hook: Hook{Network: rail, Port: 1, Key: "c"}, want: start + `"key":"c","port":1,"device":"","parent":""}}`},
	} {
		if got, err := json.Marshal(c.hook.Task(host)); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}
