package rdma

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// representorPort matches a representor's phys_port_name. An uplink's is p0.
var representorPort = regexp.MustCompile(`^(c\d+)?(pf|vf)\d`)

// linkLayers is keyed by a netdev's ARP hardware type.
var linkLayers = map[string]LinkLayer{"1": Ethernet, "32": InfiniBand}

func (t tree) netdev(dir string, role Role, port int) Netdev {
	return Netdev{
		Name: path.Base(dir), Role: role, Port: port, dir: dir,
		Index:   t.number(dir+"/ifindex", 0),
		address: t.text(dir + "/address"),
		layer:   linkLayers[t.text(dir+"/type")],
	}
}

func (t tree) softwareNetdevs(name string) []Netdev {
	if name == "" {
		return nil
	}
	if dir := t.folder(netDir + "/" + name); dir != "" {
		return []Netdev{t.netdev(dir, Own, 1)}
	}
	return nil
}

func (t tree) hardwareNetdevs(d Device, parent string) []Netdev {
	netdevs := t.netdevsOf(parent)
	if d.Kind == PF && d.PCI.Address != "" && len(netdevs) > 0 {
		netdevs = append(netdevs, t.lagPartners(d.Name, parent, netdevs[0])...)
	}
	return netdevs
}

// netdevsOf returns the netdevs of a PCI function or an SF, its own first.
func (t tree) netdevsOf(parent string) []Netdev {
	var own, others []Netdev
	for _, name := range t.list(parent+"/net", "") {
		dir := parent + "/net/" + name
		n := t.netdev(dir, Own, t.number(dir+"/dev_port", 0)+1)
		switch {
		case n.layer == InfiniBand && t.number(dir+"/iflink", n.Index) != n.Index:
			n.Role = Upper
		case n.layer == Ethernet && representorPort.MatchString(t.text(dir+"/phys_port_name")):
			n.Role = Representor
		}
		if n.Role == Own {
			own = append(own, n)
		} else {
			others = append(others, n)
		}
	}
	return append(own, others...)
}

// uplinkNames returns the names of a PF's own netdevs.
func (t tree) uplinkNames(pf string) []string {
	if names, ok := t.uplinks[pf]; ok {
		return names
	}
	var names []string
	for _, n := range t.netdevsOf(pf) {
		if n.Role == Own {
			names = append(names, n.Name)
		}
	}
	t.uplinks[pf] = names
	return names
}

// lagPartners returns the netdevs of the card's other functions that gave up
// their RDMA device to a hardware LAG with this one.
func (t tree) lagPartners(device, function string, own Netdev) []Netdev {
	bond := t.target(own.dir + "/master")
	namedBond := strings.Contains(device, "_bond_")
	if bond == "" && !namedBond {
		return nil
	}
	const functionsPerCard = 8
	var partners []Netdev
	for number := range functionsPerCard {
		sibling := function[:len(function)-1] + strconv.Itoa(number)
		if len(t.list(sibling+"/infiniband", "")) > 0 {
			continue
		}
		for _, n := range t.netdevsOf(sibling) {
			if n.Role == Own && t.target(n.dir+"/master") == bond {
				n.Port = own.Port
				partners = append(partners, n)
			}
		}
	}
	return partners
}

// withUppers appends what is stacked on the netdevs, at any height.
func (t tree) withUppers(netdevs []Netdev) []Netdev {
	for i := 0; i < len(netdevs); i++ {
		lower := netdevs[i]
		if lower.Role == Representor {
			continue
		}
		for _, link := range t.list(lower.dir, "upper_") {
			dir := t.folder(lower.dir + "/" + link)
			known := func(n Netdev) bool { return n.dir == dir && n.Port == lower.Port }
			if dir != "" && !slices.ContainsFunc(netdevs, known) {
				netdevs = append(netdevs, t.netdev(dir, Upper, lower.Port))
			}
		}
	}
	return netdevs
}

// addIPoIBChildren finds the children that sysfs files as virtual. Only their
// iflink ties them to a parent.
func (t tree) addIPoIBChildren(devices []Device) {
	type parent struct {
		device *Device
		port   int
	}
	parents, known := map[int]parent{}, map[string]bool{}
	for i := range devices {
		for _, n := range devices[i].Netdevs {
			known[n.Name] = true
			if n.Role == Own && n.layer == InfiniBand {
				parents[n.Index] = parent{&devices[i], n.Port}
			}
		}
	}
	if len(parents) == 0 {
		return
	}
	quiet := tree{root: t.root} // a snapshot has no use for every pod's veth
	for _, name := range quiet.list(netDir, "") {
		if known[name] || linkLayers[quiet.text(netDir+"/"+name+"/type")] != InfiniBand {
			continue
		}
		dir := t.folder(netDir + "/" + name)
		if p, ok := parents[t.number(dir+"/iflink", -1)]; ok {
			p.device.Netdevs = t.withUppers(append(p.device.Netdevs, t.netdev(dir, Upper, p.port)))
		}
	}
}
