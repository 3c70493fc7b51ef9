package rdma

import (
	"fmt"
	"net/netip"
	"testing"
)

// via returns a route of the main table. Its gateway is 10.8.0.N.
func via(to string, gateway int) Route {
	return Route{To: prefix(to), Gateway: netip.AddrFrom4([4]byte{10, 8, 0, byte(gateway)}), Table: MainTable}
}

func (r Route) in(table, rank int) Route {
	r.Table, r.Rank = table, rank
	return r
}

func (r Route) costing(cost int) Route {
	r.Cost = cost
	return r
}

func TestPodsFollowTheHostsWayToTheFabric(t *testing.T) {
	const all, unreached = "0.0.0.0/0", 99
	routed := Placement{Network: routedNetwork, Address: prefix("10.8.0.7/28")}
	l2 := Placement{Network: network("10.8.0.0/24", "10.20.0.0/16"), Address: prefix("10.8.0.7/24")}
	otherLeaf := network("10.9.0.0/24", "10.21.0.0/16")
	for _, c := range []struct {
		name      string
		placement Placement
		routes    []Route
		want      string
	}{
		{name: "no route", placement: routed, want: "[] []"},
		{name: "the default route", placement: routed, routes: []Route{via(all, 1)}, want: "[10.8.0.1] []"},
		{name: "the route to hostSubnet", placement: routed, routes: []Route{via(all, 1), via("10.8.0.0/22", 2)}, want: "[10.8.0.2] []"},
		{name: "the route to podSubnet", placement: routed, routes: []Route{via("10.64.0.0/16", 2), via(all, 1)}, want: "[10.8.0.2] []"},
		{name: "the narrowest route", placement: routed, routes: []Route{via("10.8.0.0/16", 3), via("10.8.0.0/20", 2), via("10.8.0.0/15", 4)}, want: "[10.8.0.2] []"},
		{name: "a route to each host", placement: routed, routes: []Route{via("10.8.1.0/31", 2), via("10.8.1.2/31", 2)}, want: "[10.8.0.2] []"},
		{name: "a route to storage", placement: routed, routes: []Route{via("192.0.2.0/24", 1)}, want: "[] []"},
		{name: "a route into the link's own subnet", placement: routed, routes: []Route{via("10.8.0.0/28", 3), via(all, 1)}, want: "[10.8.0.1] []"},
		{name: "the lower metric", placement: routed, routes: []Route{via(all, 1).costing(9), via(all, 2).costing(5), via(all, 3).costing(7)}, want: "[10.8.0.2] []"},
		{name: "equal hops", placement: routed, routes: []Route{via("10.8.0.0/22", 2), via("10.8.0.0/22", 1), via("10.8.0.0/22", 2)}, want: "[10.8.0.1 10.8.0.2] []"},
		{name: "the hop that serves all routes", placement: routed, routes: []Route{via(all, 1), via(all, 2), via("10.8.1.0/24", 2)}, want: "[10.8.0.2] []"},
		{
			name: "the table of a source rule", placement: routed,
			routes: []Route{via("10.8.0.0/22", 1).in(MainTable, 2), via(all, 2).in(100, 1)}, want: "[10.8.0.2] []",
		},
		{
			name: "a first table with nothing for the fabric", placement: routed,
			routes: []Route{via(all, 1).in(MainTable, 2), via("192.0.2.0/24", 2).in(100, 1)}, want: "[10.8.0.1] []",
		},
		{name: "a table without a rule", placement: routed, routes: []Route{via(all, 2).in(100, unreached)}, want: "[10.8.0.2] []"},
		{
			name: "two such tables", placement: routed, routes: []Route{via(all, 1).in(100, unreached), via(all, 2).in(101, unreached).costing(5)},
			want: "[] [default via 10.8.0.1 table 100 default via 10.8.0.2 table 101]",
		},
		{
			name: "two halves", placement: routed, routes: []Route{via("10.8.0.0/23", 1), via("10.8.2.0/23", 2)},
			want: "[] [10.8.0.0/23 via 10.8.0.1 10.8.2.0/23 via 10.8.0.2]",
		},
		{
			name: "one half, and the default route for the other", placement: routed, routes: []Route{via("10.8.2.0/23", 2), via(all, 1)},
			want: "[] [default via 10.8.0.1 10.8.2.0/23 via 10.8.0.2]",
		},
		{name: "its own network before another", placement: routed, routes: []Route{via("10.9.0.0/24", 2), via(all, 1)}, want: "[10.8.0.1] []"},
		{name: "only a route to another network", placement: routed, routes: []Route{via("10.9.0.0/24", 2)}, want: "[10.8.0.2] []"},
		{name: "L2 with a route to another leaf", placement: l2, routes: []Route{via(all, 1), via("10.9.0.0/24", 2)}, want: "[10.8.0.2] []"},
		{name: "L2 with a default route", placement: l2, routes: []Route{via(all, 1)}, want: "[10.8.0.1] []"},
		{name: "L2 with routes to the blocks of other hosts", placement: l2, routes: []Route{via("10.20.8.0/24", 8), via("10.244.1.0/24", 9)}, want: "[] []"},
	} {
		way := c.placement.wayTo([]Network{c.placement.Network, otherLeaf}, c.routes)
		if got := fmt.Sprint(way.Gateways, way.Rivals); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		if len(way.Gateways) > 0 && way.Gateway() != way.Gateways[0] || len(way.Gateways) == 0 && way.Gateway().IsValid() {
			t.Errorf("%s: pods get %s", c.name, way.Gateway())
		}
	}
}

func TestANetdevUsesTheGatewaysOfAllItsAddresses(t *testing.T) {
	route := via("0.0.0.0/0", 1)
	n := Netdev{Routes: map[netip.Prefix][]Route{prefix("10.8.0.7/24"): {route}, prefix("10.8.1.7/24"): nil}}
	if !n.UsesGateway(route.Gateway) || n.UsesGateway(route.Gateway.Next()) {
		t.Error("it does not use exactly", route.Gateway)
	}
}
