package rdma

import (
	"fmt"
	"math"
)

// A portModel groups the ports that should all run at the same rate. It goes by the
// board, since cards with the same PCI ID can be built for different rates.
type portModel struct {
	board string
	layer LinkLayer
}

// SlowerPorts returns a warning for each port that is slower than another port of the same
// board and link layer. It leaves out devices whose board is unknown, and ports without a rate.
func SlowerPorts(devices []Device) []string {
	rates := fastestRates(devices)
	var warnings []string
	for _, d := range devices {
		if d.BoardID == "" {
			continue
		}
		for _, p := range d.Ports {
			fastest := rates[portModel{board: d.BoardID, layer: p.LinkLayer}]
			if p.RateGbps > 0 && p.RateGbps < fastest {
				warnings = append(warnings, fmt.Sprintf(
					"%s port %d runs at %g Gb/s, and other adapters of its board at %g: check the cable and the switch port",
					d.Name, p.Number, p.RateGbps, fastest))
			}
		}
	}
	return warnings
}

func fastestRates(devices []Device) map[portModel]float64 {
	fastest := map[portModel]float64{}
	for _, d := range devices {
		for _, p := range d.Ports {
			model := portModel{board: d.BoardID, layer: p.LinkLayer}
			fastest[model] = max(fastest[model], p.RateGbps)
		}
	}
	return fastest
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

// Carries returns the Gb/s that can really pass through a port. The port's own rate is that
// of one link. A bond can carry more than that, and a faulty PCIe link less.
func (d Device) Carries(p Port) float64 {
	linksInUse := 0
	for _, n := range d.BondLinks(p) {
		if n.Bond.Shares && !n.Bond.Down {
			linksInUse++
		}
	}
	rate := p.RateGbps * float64(max(1, linksInUse))
	if link, isFaulty := d.faultyLink(); isFaulty {
		return min(rate, math.Round(link.Gbps()))
	}
	return rate
}

// FullRate returns the Gb/s that a port would carry if each link of its bond were up, and its PCIe links were sound.
func (d Device) FullRate(p Port) float64 {
	links := 0
	for _, n := range d.BondLinks(p) {
		if n.Bond.Shares {
			links++
		}
	}
	return p.RateGbps * float64(max(1, links))
}

// adapterRate returns the Gb/s that the device's PCIe links must carry: those of all its ports together.
func (d Device) adapterRate() float64 {
	var sum, fastest float64
	for _, p := range d.Ports {
		sum += d.FullRate(p)
		fastest = max(fastest, d.FullRate(p))
	}
	if d.PhysicalPortsUnknown {
		return fastest // the port of a representor has a rate too, and no link of its own
	}
	return sum
}
