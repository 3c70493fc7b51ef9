package rdma

import "fmt"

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
