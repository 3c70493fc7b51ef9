package rdma

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

func (d Device) portDir(number int) string { return d.dir + "/ports/" + strconv.Itoa(number) }

// ports lists a device's ports with their link layers, which the driver knows without its firmware.
func (t tree) ports(d Device) []Port {
	var ports []Port
	for _, name := range t.list(d.dir+"/ports", "") {
		if number, err := strconv.Atoi(name); err == nil {
			layer := t.text(d.portDir(number) + "/link_layer")
			ports = append(ports, Port{Number: number, LinkLayer: portLayers[layer], layerUnread: layer == ""})
		}
	}
	if len(ports) == 0 {
		return []Port{{Number: 1, layerUnread: true}} // every device has one, whatever can be read of it
	}
	return ports
}

// portLayers is keyed by a port's link_layer.
var portLayers = map[string]LinkLayer{"InfiniBand": InfiniBand, "Ethernet": Ethernet}

func (t tree) completePort(d Device, p *Port) {
	if i := slices.IndexFunc(d.Netdevs, func(n Netdev) bool { return n.Port == p.Number }); i >= 0 && p.layerUnread {
		p.LinkLayer = d.Netdevs[i].layer
	}
	gids := d.portDir(p.Number) + "/gids"
	p.RawEthernet = p.LinkLayer == Ethernet && t.exists(gids) && !t.exists(gids+"/0")
}

// findUplinks ties netdevs to ports, and keeps only the ports that carry traffic.
// In switchdev mode each representor adds a port, and dev_port is 0 for all.
// spare are the netdevs that the card's other functions have.
func (t tree) findUplinks(d *Device, spare []Netdev) {
	switchdev := slices.ContainsFunc(d.Netdevs, func(n Netdev) bool { return n.Role == Representor })
	portOf := map[string]int{}
	for port, name := range t.portNetdevs(d.Name) {
		if slices.ContainsFunc(d.Ports, func(p Port) bool { return p.Number == port }) {
			portOf[name] = port
		}
	}
	isMapped := func(n Netdev) bool { return n.Role == Own && portOf[n.Name] != 0 }
	const mostPlainPorts = 2 // a card with more has planes or representors
	hasOtherPorts := switchdev || len(d.Ports) > mostPlainPorts

	switch {
	case slices.ContainsFunc(d.Netdevs, isMapped) || slices.ContainsFunc(spare, isMapped):
		d.Netdevs = append(d.Netdevs, slices.DeleteFunc(spare, func(n Netdev) bool { return !isMapped(n) })...)
		d.applyPortMap(portOf)
		if hasOtherPorts {
			d.Ports = slices.DeleteFunc(d.Ports, func(p Port) bool { return p.Netdev == "" })
		}
	case hasOtherPorts && len(spare) > 0 || switchdev && d.ownNetdevs() > 1: // it has several planes
		d.Netdevs = append(d.Netdevs, spare...)
		d.setOwnPort(0)
		d.UplinksUnknown = true
	case switchdev:
		d.Ports = d.Ports[len(d.Ports)-1:]
		d.setOwnPort(d.Ports[0].Number)
	}
}

func (d *Device) applyPortMap(portOf map[string]int) {
	for i, n := range d.Netdevs {
		j := slices.IndexFunc(d.Ports, func(p Port) bool { return p.Number == portOf[n.Name] })
		if n.Role == Own && j >= 0 {
			d.Netdevs[i].Port = d.Ports[j].Number
			d.Ports[j].Netdev = n.Name
		}
	}
}

func (d *Device) ownNetdevs() (n int) {
	for _, netdev := range d.Netdevs {
		if netdev.Role == Own {
			n++
		}
	}
	return n
}

func (d *Device) setOwnPort(number int) {
	for i, n := range d.Netdevs {
		if n.Role == Own {
			d.Netdevs[i].Port = number
		}
	}
}

// withLinks returns the device with the present state of its ports. Each file
// read here asks the firmware, so it reads as few as it can: the rate only when
// asked to or when the port has come up, and phys_state only for a change.
func (t tree) withLinks(d Device, rate bool) Device {
	d.Ports = slices.Clone(d.Ports)
	for i, last := range d.Ports {
		p, dir := &d.Ports[i], d.portDir(last.Number)
		p.State = cmp.Or(State(t.label(dir+"/state")), Unknown)
		changed := p.State != last.State
		switch {
		case p.State != Active && changed:
			p.PhysState = t.label(dir + "/phys_state")
			p.RateGbps = 0
		case p.State == Active && (changed || rate):
			p.PhysState = "LinkUp"
			p.RateGbps = parseRate(t.text(dir + "/rate"))
		}
	}
	return d
}

// parseRate reads "400 Gb/sec (4X NDR)".
func parseRate(text string) float64 {
	number, _, _ := strings.Cut(text, " ")
	if rate, err := strconv.ParseFloat(number, 64); err == nil && rate > 0 && rate < 1e9 {
		return rate
	}
	return 0
}
