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

func TestAPortCarriesWhatItsBondAndItsPCIeLinkAllow(t *testing.T) {
	var (
		sharing = Netdev{Port: 1, Bond: Membership{Name: "bond0", Shares: true}}
		down    = Netdev{Port: 1, Bond: Membership{Name: "bond0", Shares: true, Down: true}}
		backup  = Netdev{Port: 1, Bond: Membership{Name: "bond0"}}
	)
	for _, c := range []struct {
		name     string
		device   Device
		wantGbps float64
	}{
		{name: "no bond", device: Device{PCIe: soundLink}, wantGbps: 400},
		{name: "two links that share the load", device: Device{Netdevs: []Netdev{sharing, sharing}}, wantGbps: 800},
		{name: "one of two links down", device: Device{Netdevs: []Netdev{sharing, down}}, wantGbps: 400},
		{name: "active-backup", device: Device{Netdevs: []Netdev{backup, backup}}, wantGbps: 400},
		{name: "a narrow PCIe link", device: Device{PCIe: narrowLink, Netdevs: []Netdev{sharing, sharing}}, wantGbps: 252},
	} {
		if got := c.device.Carries(Port{Number: 1, RateGbps: 400}); got != c.wantGbps {
			t.Errorf("%s: got %g Gb/s, want %g", c.name, got, c.wantGbps)
		}
	}
}
