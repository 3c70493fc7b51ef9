package rdma

import (
	"math"
	"testing"
)

func TestAPCIeLinkCarriesItsRawRateLessItsEncoding(t *testing.T) {
	for _, c := range []struct {
		link     PCIeLink
		wantGbps float64
	}{
		{link: PCIeLink{}, wantGbps: 0},
		{link: PCIeLink{Speed: 5, Width: 8}, wantGbps: 32},
		{link: PCIeLink{Speed: 8, Width: 16}, wantGbps: 126},
		{link: PCIeLink{Speed: 32, Width: 16}, wantGbps: 504},
		{link: PCIeLink{Speed: 64, Width: 16}, wantGbps: 968},
	} {
		if got := math.Round(c.link.Gbps()); got != c.wantGbps {
			t.Errorf("%#v carries %g Gb/s, want %g", c.link, got, c.wantGbps)
		}
	}
}

var (
	soundLink  = PCIeLink{Speed: 32, MaxSpeed: 32, Width: 16, MaxWidth: 16}
	narrowLink = PCIeLink{Speed: 32, MaxSpeed: 32, Width: 8, MaxWidth: 16}
	slowLink   = PCIeLink{Speed: 16, MaxSpeed: 32, Width: 16, MaxWidth: 16}
)

// adapterOn returns an adapter with one port for each rate.
func adapterOn(links []PCIeLink, ratesGbps ...float64) Device {
	d := Device{Name: "mlx5_0", PCIe: links}
	for i, rate := range ratesGbps {
		d.Ports = append(d.Ports, Port{Number: i + 1, RateGbps: rate})
	}
	return d
}

func TestAPCIeLinkIsFaultyIfItIsDegradedAndTooSlowForTheAdapter(t *testing.T) {
	aboveSwitch := PCIeLink{Switch: "0000:5a:00.0", Speed: 32, MaxSpeed: 32, Width: 4, MaxWidth: 16}
	lag := adapterOn([]PCIeLink{narrowLink}, 200)
	lag.Netdevs = []Netdev{sharingLink, deadLink}
	activeBackup := adapterOn([]PCIeLink{narrowLink}, 200)
	activeBackup.Netdevs = []Netdev{backupLink, backupLink}
	withRepresentors := adapterOn([]PCIeLink{narrowLink}, 200, 200)
	withRepresentors.PhysicalPortsUnknown = true
	const narrow = "mlx5_0 runs at PCIe x8 of x16, and carries 252 of 400 Gb/s"
	for _, c := range []struct {
		name   string
		device Device
		want   string
	}{
		{name: "narrow", device: adapterOn([]PCIeLink{narrowLink}, 400), want: narrow},
		{
			name: "slow", device: adapterOn([]PCIeLink{slowLink}, 400),
			want: "mlx5_0 runs at PCIe 16 of 32 GT/s, and carries 252 of 400 Gb/s",
		},
		{name: "narrow, but fast enough", device: adapterOn([]PCIeLink{narrowLink}, 200)},
		{name: "too slow at its maximum", device: adapterOn([]PCIeLink{soundLink}, 800)},
		{name: "of unknown speed", device: adapterOn([]PCIeLink{{MaxSpeed: 32, Width: 8, MaxWidth: 16}}, 400)},
		{
			name: "the slowest of several", device: adapterOn([]PCIeLink{narrowLink, aboveSwitch, slowLink}, 400),
			want: "mlx5_0 is behind the PCIe switch 0000:5a:00.0, whose link to the CPU runs at PCIe x4 of x16, " +
				"and carries 126 of 400 Gb/s",
		},
		{name: "too slow for both links of a LAG", device: lag, want: narrow},
		{name: "fast enough for an active-backup bond", device: activeBackup},
		{name: "too slow for both ports", device: adapterOn([]PCIeLink{narrowLink}, 200, 200), want: narrow},
		{name: "a port may be a representor's", device: withRepresentors},
	} {
		fact, fix := c.device.PCIeFault()
		if fact != c.want || (fix == "") != (c.want == "") {
			t.Errorf("%s: got %q with the fix %q, want %q", c.name, fact, fix, c.want)
		}
	}
}

func TestTheLimitOfASlotIsToldOnlyIfItHoldsTheAdapterBack(t *testing.T) {
	gen4Slot := PCIeLink{Speed: 16, MaxSpeed: 16, Width: 16, MaxWidth: 16, UpperEndIsLess: true}
	degraded, aboveSwitch, unknown := gen4Slot, gen4Slot, gen4Slot
	degraded.Width, aboveSwitch.Switch, unknown.Speed = 8, "0000:5a:00.0", 0
	for _, c := range []struct {
		name     string
		link     PCIeLink
		rateGbps float64
		want     string
	}{
		{
			name: "too slow", link: gen4Slot, rateGbps: 400,
			want: "Its PCIe slot supports only x16 at 16 GT/s, which carries 252 of 400 Gb/s",
		},
		{name: "fast enough", link: gen4Slot, rateGbps: 200},
		{name: "the card's own limit", link: soundLink, rateGbps: 800},
		{name: "degraded too", link: degraded, rateGbps: 400},
		{
			name: "above a switch", link: aboveSwitch, rateGbps: 400,
			want: "Its PCIe slot supports only x16 at 16 GT/s, which carries 252 of 400 Gb/s",
		},
		{name: "of unknown speed", link: unknown, rateGbps: 400},
	} {
		if got := adapterOn([]PCIeLink{c.link}, c.rateGbps).SlotLimit(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAPCIeLinkNamesWhatIsBelowItsMaximum(t *testing.T) {
	for link, want := range map[PCIeLink]string{
		narrowLink: "PCIe x8 of x16",
		slowLink:   "PCIe 16 of 32 GT/s",
		{Speed: 2.5, MaxSpeed: 32, Width: 4, MaxWidth: 16}: "PCIe x4 of x16 at 2.5 of 32 GT/s",
	} {
		if got := link.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
