package selector

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestACardWithoutAnRDMADeviceIsExpectedByItsIDs(t *testing.T) {
	connectX := rdma.Card{PCI: rdma.PCI{Vendor: "15b3", DeviceID: "1021"}, LinkLayer: rdma.Ethernet, Names: []string{"ens1"}}
	plainNIC := rdma.Card{PCI: rdma.PCI{Vendor: "8086", DeviceID: "1521"}, Names: []string{"ens1"}}
	deadCard := rdma.Card{PCI: rdma.PCI{Vendor: "8086", DeviceID: "159b"}}
	for _, c := range []struct {
		name                     string
		card                     rdma.Card
		include, exclude         Selector
		alike                    bool
		wantExpected, wantSurely bool
	}{
		{name: "its ID", card: plainNIC, include: Selector{DeviceIDs: {"1521"}}, wantExpected: true, wantSurely: true},
		{name: "another device ID", card: plainNIC, include: Selector{DeviceIDs: {"159b"}}},
		{name: "Mellanox", card: connectX, include: Selector{Vendors: {"15b3"}}, wantExpected: true, wantSurely: true},
		{name: "another vendor, with a netdev", card: plainNIC, include: Selector{Vendors: {"8086"}}},
		{
			name: "another vendor, without a netdev", card: deadCard, include: Selector{Vendors: {"8086"}},
			wantExpected: true, wantSurely: true,
		},
		{name: "no IDs", card: connectX, include: Selector{LinkTypes: {"ether"}}},
		{
			name: "no IDs, but like a member", card: connectX, include: Selector{LinkTypes: {"ether"}}, alike: true,
			wantExpected: true, wantSurely: true,
		},
		{name: "like a member, but excluded", card: connectX, exclude: Selector{Vendors: {"15b3"}}, alike: true},
		{name: "a name may match", card: deadCard, include: Selector{IfNames: {"ib*"}}, alike: true, wantExpected: true},
		{name: "its name matches", card: connectX, include: Selector{IfNames: {"ens*"}}, alike: true, wantExpected: true},
		{name: "its name does not match", card: connectX, include: Selector{IfNames: {"ib*"}}, alike: true},
		{name: "its name is excluded", card: connectX, exclude: Selector{IfNames: {"ens1"}}, alike: true},
		{name: "a name may exclude", card: connectX, exclude: Selector{IfNames: {"ib*"}}, alike: true, wantExpected: true},
		{
			name: "no PF can exclude it", card: connectX, exclude: Selector{PFNames: {"p0"}}, alike: true,
			wantExpected: true, wantSurely: true,
		},
	} {
		expected, surely := Compile(c.include, c.exclude).Expects(c.card, c.alike)
		if expected != c.wantExpected || surely != c.wantSurely {
			t.Errorf("%s: got expected %t and surely %t, want %t and %t",
				c.name, expected, surely, c.wantExpected, c.wantSurely)
		}
	}
}

func TestUnusedAddressesAreExactAndNotExcluded(t *testing.T) {
	include := Selector{PCIAddresses: {twoPorts.PCI.Address, "0000:4b:00.0", "0000:5b:*", "0000:6b:00.0"}}
	exclude := Selector{PCIAddresses: {"0000:6b:*"}}
	got := Compile(include, exclude).UnusedAddresses([]rdma.Device{twoPorts})
	if want := []string{"0000:4b:00.0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheAddressOfAPartnerInALAGIsUsed(t *testing.T) {
	lag := rdma.Device{PCI: rdma.PCI{Address: "0000:4b:00.0"}, Partners: []string{"0000:4b:00.1"}}
	if got := Compile(Selector{PCIAddresses: {"0000:4b:00.1"}}, nil).UnusedAddresses([]rdma.Device{lag}); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestAWantedNICWithoutAnRDMADeviceGetsAWarning(t *testing.T) {
	nics := []rdma.NIC{
		{Names: []string{"ens1", "bond0"}, Driver: "i40e"},
		{Names: []string{"ens2", "bond0"}, Driver: "i40e"},
		{Names: []string{"eno1"}, Driver: "igb"},
	}
	bond0 := UndrivenNIC{
		Name: "bond0", Fix: `load its RDMA driver with "modprobe irdma", and check that RDMA is enabled in its firmware`,
	}
	eno1 := UndrivenNIC{Name: "eno1", Fix: "check that its driver, igb, has an RDMA driver, and that this is loaded"}
	for _, c := range []struct {
		name             string
		include, exclude []string
		globs            bool
		want             []UndrivenNIC
	}{
		{name: "exact names", include: []string{"bond0", "eno1"}, want: []UndrivenNIC{bond0, eno1}},
		{name: "a glob that does not count", include: []string{"eno*"}},
		{name: "a glob that counts", include: []string{"eno*"}, globs: true, want: []UndrivenNIC{eno1}},
		{name: "excluded by another of its names", include: []string{"bond0"}, exclude: []string{"ens*"}},
	} {
		got := Compile(Selector{IfNames: c.include}, Selector{IfNames: c.exclude}).Undriven(nics, c.globs)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
