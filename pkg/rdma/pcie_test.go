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

func TestOnlyADegradedPCIeLinkThatIsTooSlowLimitsAPort(t *testing.T) {
	for _, c := range []struct {
		name     string
		link     PCIeLink
		rateGbps float64
		want     bool
	}{
		{name: "narrow", link: narrowLink, rateGbps: 400, want: true},
		{name: "slow", link: slowLink, rateGbps: 400, want: true},
		{name: "narrow, but fast enough", link: narrowLink, rateGbps: 200, want: false},
		{name: "too slow at its maximum", link: soundLink, rateGbps: 800, want: false},
		{name: "of unknown speed", link: PCIeLink{MaxSpeed: 32, Width: 8, MaxWidth: 16}, rateGbps: 400, want: false},
	} {
		if got := c.link.Limits(c.rateGbps); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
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
