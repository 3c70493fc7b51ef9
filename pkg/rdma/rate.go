package rdma

import (
	"fmt"
	"math"
	"strings"
)

// SlowerPorts describes each port that is slower than another port of the same board
// and link layer. Cards with the same PCI ID can be built for different rates,
// so a device with an unknown board is compared with none.
func SlowerPorts(devices []Device) []string {
	type model struct {
		board string
		layer LinkLayer
	}
	best := map[model]float64{}
	for _, d := range devices {
		for _, p := range d.Ports {
			m := model{d.BoardID, p.LinkLayer}
			best[m] = max(best[m], p.RateGbps)
		}
	}
	var messages []string
	for _, d := range devices {
		for _, p := range d.Ports {
			if fastest := best[model{d.BoardID, p.LinkLayer}]; d.BoardID != "" && p.RateGbps > 0 && p.RateGbps < fastest {
				messages = append(messages, fmt.Sprintf("%s port %d runs at %g Gb/s, and other adapters of its board at %g: check the cable and the switch port",
					d.Name, p.Number, p.RateGbps, fastest))
			}
		}
	}
	return messages
}

// A PCIeLink has its speeds in GT/s for each lane. A value that is unknown, as in a VM, is 0.
type PCIeLink struct {
	Speed, MaxSpeed float64
	Width, MaxWidth int
}

// Gbps returns what the link carries in each direction, after its encoding.
func (l PCIeLink) Gbps() float64 {
	raw := l.Speed * float64(l.Width)
	switch {
	case l.Speed <= 5:
		return raw * 8 / 10
	case l.Speed <= 32:
		return raw * 128 / 130
	}
	return raw * 242 / 256
}

// Limits reports whether the link has trained below its own maximum, and cannot carry a rate.
func (l PCIeLink) Limits(rateGbps float64) bool {
	return l.Gbps() > 0 && l.Gbps() < rateGbps && (l.Speed < l.MaxSpeed || l.Width < l.MaxWidth)
}

// String names what is below the maximum.
func (l PCIeLink) String() string {
	var parts []string
	if l.Width < l.MaxWidth {
		parts = append(parts, fmt.Sprintf("x%d of x%d", l.Width, l.MaxWidth))
	}
	if l.Speed < l.MaxSpeed {
		parts = append(parts, fmt.Sprintf("%g of %g GT/s", l.Speed, l.MaxSpeed))
	}
	return "PCIe " + strings.Join(parts, " at ")
}

// BondLinks returns the netdevs of a port that are in a bond. A hardware LAG has several.
func (d Device) BondLinks(p Port) []Netdev {
	var links []Netdev
	for _, n := range d.Netdevs {
		if n.Bond.Name != "" && n.Port == p.Number {
			links = append(links, n)
		}
	}
	return links
}

// Carries returns the Gb/s that really pass a port, through its bond and a faulty PCIe link. The port's own rate is that of one link.
func (d Device) Carries(p Port) float64 {
	live := 0
	for _, n := range d.BondLinks(p) {
		if n.Bond.Shares && !n.Bond.Down {
			live++
		}
	}
	if d.PCIe.Limits(p.RateGbps) {
		return math.Round(d.PCIe.Gbps())
	}
	return p.RateGbps * float64(max(1, live))
}
