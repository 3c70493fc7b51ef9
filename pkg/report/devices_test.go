package report

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAPortHasTheSettingsOfItsInterfaces(t *testing.T) {
	address := func(text string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(text)} }
	own := rdma.Netdev{Role: rdma.Own, Port: 1, MTU: 9000}
	for name, c := range map[string]struct {
		key     rdma.PKey
		netdevs []rdma.Netdev
		want    string
	}{
		"no interface":    {want: `"subnets":[]`},
		"a full key":      {key: "0xffff", want: `"pkey":"0xffff","membership":"full","subnets":[]`},
		"a limited key":   {key: "0x7fff", want: `"pkey":"0x7fff","membership":"limited","subnets":[]`},
		"netlink is slow": {netdevs: []rdma.Netdev{{Role: rdma.Own, Port: 1, MTU: 9000, Pending: true}}, want: `"mtu":9000`},
		"a VLAN without an address": {
			netdevs: []rdma.Netdev{own, {Role: rdma.Upper, Port: 1, MTU: 1500}},
			want:    `"mtu":9000,"subnets":[]`,
		},
		"a VLAN with two addresses": {
			netdevs: []rdma.Netdev{own, {Role: rdma.Upper, Port: 1, MTU: 1500, Addresses: address("10.0.0.7/24"), Leases: address("10.0.0.8/24")}},
			want:    `"mtu":1500,"subnets":["10.0.0.0/24"],"addresses":["10.0.0.7","10.0.0.8"]`,
		},
		"IPoIB with no known MTU": {
			netdevs: []rdma.Netdev{{Role: rdma.Own, Port: 1, IPoIBAddresses: address("10.1.0.7/16")}},
			want:    `"subnets":["10.1.0.0/16"],"addresses":["10.1.0.7"]`,
		},
		"the interface of another port": {
			netdevs: []rdma.Netdev{own, {Role: rdma.Own, Port: 2, MTU: 1500, Addresses: address("10.0.0.7/24")}},
			want:    `"mtu":9000,"subnets":[]`,
		},
		"a snapshot": {
			netdevs: []rdma.Netdev{{Role: rdma.Own, Port: 1, IsRecorded: true, Addresses: address("10.0.0.0/16"), Leases: address("10.8.0.16/31")}},
			want:    `"subnets":["10.0.0.0/16","10.8.0.16/28"]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := rdma.Device{Ports: []rdma.Port{{Number: 1, PKey: c.key}, {Number: 2}}, Netdevs: c.netdevs}
			got, err := json.Marshal(newDevice(d).Ports[0])
			expectEqual(t, err, nil)
			expectEqual(t, string(got), `{"number":1,"linkType":"","state":"","rateGbps":0,`+c.want+`}`)
		})
	}
}

func TestTheSubnetsOfAnUnidentifiedDeviceAreUnknown(t *testing.T) {
	d := rdma.Device{Unidentified: true, Ports: []rdma.Port{{Number: 1}}}
	expectEqual(t, newDevice(d).Ports[0].Subnets == nil, true)
}
