package dra

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// textsOf returns the attributes that the adapters have in common, as texts.
func textsOf(devices ...rdma.Device) map[string]string {
	p := snapshotOf(nil, "ib", "", devices...).Pools[0]
	texts := map[string]string{}
	for name, value := range commonAttributes(p, p.Members) {
		if value.IntValue != nil {
			texts[string(name)] = fmt.Sprint(*value.IntValue)
		} else {
			texts[string(name)] = *value.StringValue
		}
	}
	return texts
}

func TestAdapterHasOnlyTheAttributesThatAreKnownAndValid(t *testing.T) {
	longest := strings.Repeat("b", resourceapi.DeviceAttributeMaxValueLength)
	for name, c := range map[string]struct {
		change func(*rdma.Device)
		// wantMore are the attributes apart from those that every adapter has.
		wantMore map[string]string
	}{
		"nothing is known":          {change: func(*rdma.Device) {}},
		"a board that is too long":  {change: func(d *rdma.Device) { d.BoardID = longest + "b" }},
		"a board that is not UTF-8": {change: func(d *rdma.Device) { d.BoardID = "\xff" }},
		"the longest board": {
			change:   func(d *rdma.Device) { d.BoardID = longest },
			wantMore: map[string]string{"boardID": longest},
		},
		"its place in the host": {
			change: func(d *rdma.Device) {
				d.NUMANode = 0
				d.PCI = rdma.PCI{Address: "0000:3b:00.0", Bridges: []string{"pci0000:3a", "0000:3a:00.0"}}
			},
			wantMore: map[string]string{
				"resource.kubernetes.io/numaNode": "0",
				"resource.kubernetes.io/pciBusID": "0000:3b:00.0",
				"resource.kubernetes.io/pcieRoot": "pci0000:3a",
			},
		},
		"several interfaces": {
			change: func(d *rdma.Device) {
				d.Netdevs = []rdma.Netdev{
					{Name: "bond0", Role: rdma.Upper, Port: 1},
					{Name: "ib1", Role: rdma.Own, Port: 2},
					{Name: "ib0", Role: rdma.Own, Port: 1},
				}
			},
			wantMore: map[string]string{"netdev": "ib0"},
		},
		"an interface of an unknown port": {
			change:   func(d *rdma.Device) { d.Netdevs = []rdma.Netdev{{Name: "ib0", Role: rdma.Own}} },
			wantMore: map[string]string{"netdev": "ib0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := adapter(0, rdma.Active)
			d.NUMANode = -1
			c.change(&d)
			want := map[string]string{"resource": "rdma/ib", "rdmaDevice": "mlx5_0", "linkType": "infiniband"}
			maps.Copy(want, c.wantMore)
			expectEqual(t, textsOf(d), want)
		})
	}
}

func TestWholePoolHasOnlyTheAttributesThatAllAdaptersShare(t *testing.T) {
	first, second := adapter(0, rdma.Active), adapter(1, rdma.Active)
	first.BoardID, second.NUMANode = "MT_1", 1
	expectEqual(t, textsOf(first, second), map[string]string{"resource": "rdma/ib", "linkType": "infiniband"})
}
