package selector

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestLinkTypesAndIfNamesChooseAmongThePorts(t *testing.T) {
	for _, c := range []struct {
		device    rdma.Device
		include   Selector
		wantPorts []int
	}{
		{device: twoPorts, include: Selector{Vendors: {"15b3"}}, wantPorts: []int{1, 2}},
		{device: twoPorts, include: Selector{LinkTypes: {"ether"}}, wantPorts: []int{2}},
		{device: twoPorts, include: Selector{IfNames: {"ibp59s0"}}, wantPorts: []int{1}},
		{device: twoPorts, include: Selector{IfNames: {"bond?"}}, wantPorts: []int{2}},
		{device: twoPorts, include: Selector{IfNames: {"ib0", "eth1"}}, wantPorts: []int{1, 2}},
		{device: twoPorts, include: Selector{LinkTypes: {"ether"}, IfNames: {"ib0"}}, wantPorts: []int{2}},
		{device: intel, include: Selector{LinkTypes: {"ether"}}, wantPorts: []int{1}},
		{device: switchdev, include: Selector{IfNames: {"rep0"}}, wantPorts: []int{1}},
	} {
		var got []int
		for _, p := range Compile(c.include, nil).Match(c.device).Ports {
			got = append(got, p.Number)
		}
		if !slices.Equal(got, c.wantPorts) {
			t.Errorf("%v takes the ports %v of %s, want %v", c.include, got, c.device.Name, c.wantPorts)
		}
	}
}
