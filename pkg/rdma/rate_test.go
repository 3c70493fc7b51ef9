package rdma

import (
	"slices"
	"testing"
)

func TestAPortIsSlowOnlyBesideAFasterOneOfItsBoardAndLinkLayer(t *testing.T) {
	device := func(name, board string, layer LinkLayer, rateGbps float64) Device {
		return Device{Name: name, BoardID: board, Ports: []Port{{Number: 1, LinkLayer: layer, RateGbps: rateGbps}}}
	}
	got := SlowerPorts([]Device{
		device("slow", "MT_1", InfiniBand, 100),
		device("fast", "MT_1", InfiniBand, 400),
		device("down", "MT_1", InfiniBand, 0),
		device("other-layer", "MT_1", Ethernet, 100),
		device("other-board", "MT_2", InfiniBand, 100),
		device("unknown-fast", "", InfiniBand, 400),
		device("unknown-slow", "", InfiniBand, 100),
	})
	want := []string{
		"slow port 1 runs at 100 Gb/s, and other adapters of its board at 400: check the cable and the switch port",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBondLinksAreThePortsNetdevsInABond(t *testing.T) {
	d := Device{Netdevs: []Netdev{
		{Name: "in-no-bond", Port: 1},
		{Name: "member", Port: 1, Bond: Membership{Name: "bond0"}},
		{Name: "of-another-port", Port: 2, Bond: Membership{Name: "bond0"}},
	}}
	if got := d.BondLinks(Port{Number: 1}); len(got) != 1 || got[0].Name != "member" {
		t.Errorf("got %+v", got)
	}
}

var (
	sharingLink = Netdev{Port: 1, Bond: Membership{Name: "bond0", Shares: true}}
	deadLink    = Netdev{Port: 1, Bond: Membership{Name: "bond0", Shares: true, Down: true}}
	backupLink  = Netdev{Port: 1, Bond: Membership{Name: "bond0"}}
)

func TestAPortCarriesWhatItsBondAndItsPCIeLinkAllow(t *testing.T) {
	for _, c := range []struct {
		name               string
		link               PCIeLink
		bond               []Netdev
		wantGbps, wantFull float64
	}{
		{name: "no bond", link: soundLink, wantGbps: 200, wantFull: 200},
		{name: "two links that share the load", bond: []Netdev{sharingLink, sharingLink}, wantGbps: 400, wantFull: 400},
		{name: "one of two links down", bond: []Netdev{sharingLink, deadLink}, wantGbps: 200, wantFull: 400},
		{name: "active-backup", bond: []Netdev{backupLink, backupLink}, wantGbps: 200, wantFull: 200},
		{name: "a narrow PCIe link", link: narrowLink, bond: []Netdev{sharingLink, sharingLink}, wantGbps: 252, wantFull: 400},
		{name: "both faults", link: narrowLink, bond: []Netdev{sharingLink, deadLink}, wantGbps: 200, wantFull: 400},
	} {
		d := adapterOn([]PCIeLink{c.link}, 200)
		d.Netdevs = c.bond
		if got, full := d.Carries(d.Ports[0]), d.FullRate(d.Ports[0]); got != c.wantGbps || full != c.wantFull {
			t.Errorf("%s: got %g of %g Gb/s, want %g of %g", c.name, got, full, c.wantGbps, c.wantFull)
		}
	}
}
