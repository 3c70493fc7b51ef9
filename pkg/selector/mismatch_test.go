package selector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAValueUnderTheWrongKeyGetsAHint(t *testing.T) {
	netdevNamedVF := rdma.Device{Kind: rdma.PF, Netdevs: []rdma.Netdev{{Name: "vf"}}}
	for _, c := range []struct {
		device     rdma.Device
		include    Selector
		wantReason string
		wantMixUp  bool
	}{
		{
			device: twoPorts, include: Selector{DeviceIDs: {"3b00"}}, wantMixUp: true,
			wantReason: `deviceIDs wants "3b00", but it has 1003 ` +
				`(3b00 is its bus number: write "1003", or use pciAddresses with "0000:3b:00.0")`,
		},
		{
			device: twoPorts, include: Selector{Vendors: {"1003"}, NUMANodes: {"0"}}, wantMixUp: true,
			wantReason: `vendors wants "1003", but it has 15b3 (1003 is its device ID: use deviceIDs); ` +
				`numaNodes wants "0", but it has 1`,
		},
		{
			device: intel, include: Selector{Drivers: {"irdma"}}, wantMixUp: true,
			wantReason: `drivers wants "irdma", but it has ice (irdma is the RDMA module: write the PCI driver, "ice")`,
		},
		{
			device: intel, include: Selector{IfNames: {"irdma0"}}, wantMixUp: true,
			wantReason: `ifNames wants "irdma0", but it has none (irdma0 is the RDMA device's name: use rdmaDevices)`,
		},
		{device: intel, include: Selector{IfNames: {"irdma"}}, wantReason: `ifNames wants "irdma", but it has none`},
		{device: twoPorts, include: Selector{Vendors: {"3b00"}}, wantReason: `vendors wants "3b00", but it has 15b3`},
		{device: rxe, include: Selector{DeviceIDs: {"3b00"}}, wantReason: `deviceIDs wants "3b00", but it has none`},
		{device: netdevNamedVF, include: Selector{Kinds: {"vf"}}, wantReason: `kinds wants "vf", but it has pf`},
	} {
		v := Compile(c.include, nil).Match(c.device)
		if v.In || v.Reason != c.wantReason || v.MixUp != c.wantMixUp {
			t.Errorf("got %+v, want MixUp %t and the reason %s", v, c.wantMixUp, c.wantReason)
		}
	}
}

func TestAMismatchCostsAndSaysLittleWhateverTheConfig(t *testing.T) {
	names := []string{strings.Repeat("x", 1<<20)}
	for i := range 110_000 {
		names = append(names, fmt.Sprint("n", i))
	}
	matcher := Compile(Selector{IfNames: names}, nil)
	var v Verdict
	allocations := testing.AllocsPerRun(1, func() { v = matcher.Match(twoPorts) })
	if allocations > 200 || len(v.Reason) > 300 {
		t.Errorf("a mismatch takes %v allocations, and its reason has %d bytes", allocations, len(v.Reason))
	}
}
