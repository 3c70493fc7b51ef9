package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func portDir(d rdma.Device, number int) string { return d.Dir + "/ports/" + strconv.Itoa(number) }

// ports lists a device's ports with their link layers, which the driver knows without its firmware.
func (t tree) ports(d rdma.Device) []rdma.Port {
	var ports []rdma.Port
	for _, name := range t.list(d.Dir+"/ports", "") {
		if number, err := strconv.Atoi(name); err == nil {
			ports = append(ports, rdma.Port{Number: number, LinkLayer: portLayers[t.text(portDir(d, number)+"/link_layer")]})
		}
	}
	if len(ports) == 0 {
		return []rdma.Port{{Number: 1}} // every device has one, whatever can be read of it
	}
	return ports
}

// portLayers is keyed by a port's link_layer.
var portLayers = map[string]rdma.LinkLayer{"InfiniBand": rdma.InfiniBand, "Ethernet": rdma.Ethernet}

// completePort takes the link layer from the netdev if the port does not tell it, and detects raw Ethernet.
func (t tree) completePort(d rdma.Device, p *rdma.Port) {
	i := slices.IndexFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Port == p.Number })
	if i >= 0 && p.LinkLayer == "" && t.text(portDir(d, p.Number)+"/link_layer") == "" {
		p.LinkLayer = d.Netdevs[i].LinkLayer
	}
	gids := portDir(d, p.Number) + "/gids"
	p.RawEthernet = p.LinkLayer == rdma.Ethernet && t.exists(gids) && !t.exists(gids+"/0")
}

// keepPhysicalPorts ties netdevs to ports, and keeps only the ports that carry traffic.
// In switchdev mode each representor adds a port, and dev_port is 0 for all.
// spare are the netdevs that the card's other functions have.
func (t tree) keepPhysicalPorts(d *rdma.Device, spare []rdma.Netdev) {
	switchdev := slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Role == rdma.Representor })
	portOf := map[string]int{}
	for port, name := range t.portNetdevs(d.Name) {
		if slices.ContainsFunc(d.Ports, func(p rdma.Port) bool { return p.Number == port }) {
			portOf[name] = port
		}
	}
	isMapped := func(n rdma.Netdev) bool { return n.Role == rdma.Own && portOf[n.Name] != 0 }
	const mostPlainPorts = 2 // a card with more has planes or representors
	hasOtherPorts := switchdev || len(d.Ports) > mostPlainPorts

	switch {
	case slices.ContainsFunc(d.Netdevs, isMapped) || slices.ContainsFunc(spare, isMapped):
		d.Netdevs = append(d.Netdevs, slices.DeleteFunc(spare, func(n rdma.Netdev) bool { return !isMapped(n) })...)
		applyPortMap(d, portOf)
		if hasOtherPorts {
			d.Ports = slices.DeleteFunc(d.Ports, func(p rdma.Port) bool { return p.Netdev == "" })
		}
	case hasOtherPorts && len(spare) > 0 || switchdev && ownNetdevs(d) > 1: // it has several planes
		d.Netdevs = append(d.Netdevs, spare...)
		setOwnPort(d, 0)
		d.PhysicalPortsUnknown = true
	case switchdev:
		d.Ports = d.Ports[len(d.Ports)-1:]
		setOwnPort(d, d.Ports[0].Number)
	}
}

func applyPortMap(d *rdma.Device, portOf map[string]int) {
	for i, n := range d.Netdevs {
		j := slices.IndexFunc(d.Ports, func(p rdma.Port) bool { return p.Number == portOf[n.Name] })
		if n.Role == rdma.Own && j >= 0 {
			d.Netdevs[i].Port = d.Ports[j].Number
			d.Ports[j].Netdev = n.Name
		}
	}
}

func ownNetdevs(d *rdma.Device) (n int) {
	for _, netdev := range d.Netdevs {
		if netdev.Role == rdma.Own {
			n++
		}
	}
	return n
}

func setOwnPort(d *rdma.Device, number int) {
	for i, n := range d.Netdevs {
		if n.Role == rdma.Own {
			d.Netdevs[i].Port = number
		}
	}
}

// withLinks returns the device with the present state of its ports. Each file
// read here asks the firmware, so it reads as few as it can: the rate only when
// asked to or when the port has come up, and phys_state only for a change.
func (t tree) withLinks(d rdma.Device, reads Reads) rdma.Device {
	d.Ports = slices.Clone(d.Ports)
	for i, last := range d.Ports {
		p, dir := &d.Ports[i], portDir(d, last.Number)
		if p.Downs, p.Counted = 0, reads.Downs; p.Counted { // first, so that it is never ahead of the state
			p.Downs = min(t.number(dir+"/counters/link_downed", rdma.NoCount), rdma.NoCount)
		}
		p.State = cmp.Or(rdma.State(t.label(dir+"/state")), rdma.Unknown)
		changed := p.State != last.State
		switch {
		case p.State != rdma.Active && changed:
			p.PhysState = t.label(dir + "/phys_state")
			p.RateGbps = 0
		case p.State == rdma.Active && (changed || reads.Rate):
			p.PhysState = "LinkUp"
			p.RateGbps = parseRate(t.text(dir + "/rate"))
		}
	}
	return d
}

// parseRate reads the number in "400 Gb/sec (4X NDR)" or "32.0 GT/s PCIe".
func parseRate(text string) float64 {
	number, _, _ := strings.Cut(text, " ")
	if rate, err := strconv.ParseFloat(number, 64); err == nil && rate > 0 && rate < 1e9 {
		return rate
	}
	return 0
}
