//go:build e2e

package softroce

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

func TestDefaultRoutesAreTracedToTheirAdapter(t *testing.T) {
	reset(t)
	shell(t, `modprobe -a rdma_rxe rdma_ucm 8021q bridge; rdma link add rxe0 type rxe netdev eth0; rdma link add rxe1 type rxe netdev eth1
		ip link add bond0 type bond mode active-backup; ip link set eth0 down; ip link set eth0 master bond0
		ip link add link bond0 name vlan7 type vlan id 7; ip link add br7 type bridge; ip link set vlan7 master br7
		for n in bond0 vlan7 br7 eth1; do ip link set $n up; done
		ip address add 192.0.2.2/24 dev br7; ip address add 198.51.100.2/24 dev eth1
		until grep -q 1 /sys/class/net/eth1/carrier; do sleep 0.2; done`)
	defer shell(t, "ip link delete br7")
	for _, c := range []struct{ routes, want string }{
		{routes: "ip route add 10.0.0.0/8 dev eth1; ip route add blackhole default; ip route add default dev eth1 table 7"},
		{routes: "ip route add default via 192.0.2.1 metric 100", want: "br7 100 rxe0"},
		{routes: "ip route add default nexthop via 192.0.2.1 nexthop via 198.51.100.1", want: "br7 0 rxe0, eth1 0 rxe1"},
		{routes: "ip nexthop add id 7 via 198.51.100.1 dev eth1; ip route add default nhid 7", want: "eth1 0 rxe1"},
		{routes: "ip -6 route add default via fe80::1 dev eth1", want: "eth1 1024 rxe1"},
		{routes: "ip -6 route add default via fe80::1 dev eth1; ip route add default via 192.0.2.1", want: "br7 0 rxe0"},
	} {
		shell(t, c.routes)
		host, err := inventory.Scan("/", nil)
		must(t, err)
		var got []string
		for _, route := range host.DefaultRoutes {
			for _, d := range host.Devices {
				if d.IsBelow(route) {
					got = append(got, fmt.Sprint(route.Netdev, " ", route.Metric, " ", d.Name))
				}
			}
		}
		slices.Sort(got)
		if strings.Join(got, ", ") != c.want || len(got) != len(host.DefaultRoutes) {
			t.Errorf("after %s: the routes %v lead to %v, want %s", c.routes, host.DefaultRoutes, got, c.want)
		}
		shell(t, "ip nexthop flush; ip route flush exact 0.0.0.0/0 table all; ip -6 route flush exact ::/0")
	}
}

func TestAMacvlanOnAVLANDoesNotCountForTheLinkBelow(t *testing.T) {
	reset(t)
	shell(t, `modprobe -a rdma_rxe rdma_ucm 8021q macvlan; rdma link add rxe0 type rxe netdev eth0
		ip link add link eth0 name vlan7 type vlan id 7; ip link add link vlan7 name child type macvlan
		for n in eth0 vlan7 child; do ip link set $n up; done
		ip address add 192.0.2.2/24 dev eth0; ip address add 198.51.100.2/24 dev vlan7`) // only a link with an address is examined
	defer shell(t, "ip link delete vlan7")
	host, err := inventory.Scan("/", nil)
	must(t, err)
	mayHaveMacvlans := map[string]bool{}
	for _, n := range host.Devices[0].Netdevs {
		mayHaveMacvlans[n.Name] = n.MayHaveMacvlans
	}
	if mayHaveMacvlans["eth0"] || !mayHaveMacvlans["vlan7"] {
		t.Errorf("the links with macvlans are %v, want only vlan7", mayHaveMacvlans)
	}
}
