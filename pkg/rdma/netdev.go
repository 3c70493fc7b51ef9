package rdma

import (
	"path"
	"regexp"
	"slices"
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

// netdevsOf returns the netdevs of a PCI function or an SF, its own first.
func (t tree) netdevsOf(parent string) []Netdev {
	var own, others []Netdev
	names := t.list(parent+"/net", "")
	for _, name := range names {
		dir := parent + "/net/" + name
		n := t.netdev(dir, Own, t.number(dir+"/dev_port", 0)+1)
		switch {
		case n.layer == InfiniBand && t.number(dir+"/iflink", n.Index) != n.Index:
			n.Role = Upper
		// A representor has its uplink beside it. Reading phys_port_name takes the kernel's network lock.
		case n.layer == Ethernet && len(names) > 1 && representorPort.MatchString(t.text(dir+"/phys_port_name")):
			n.Role = Representor
			n.Port = 0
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
	return t.pfNames.get(pf, func() (names []string, keep bool) {
		for _, n := range t.netdevsOf(pf) {
			if n.Role == Own {
				names = append(names, n.Name)
			}
		}
		return names, true
	})
}

// spareNetdevs returns the netdevs of the card's other functions that have no
// RDMA device. They may have given it up to a hardware LAG, or be further planes.
func (t tree) spareNetdevs(function string) []Netdev {
	var netdevs []Netdev
	for _, sibling := range t.siblings(function) {
		if len(t.list(sibling+"/infiniband", "")) == 0 && t.target(sibling+"/physfn") == "" {
			netdevs = append(netdevs, t.netdevsOf(sibling)...)
		}
	}
	return slices.DeleteFunc(netdevs, func(n Netdev) bool { return n.Role != Own })
}

// lagPartners returns the netdevs that are in a hardware LAG with own.
func (t tree) lagPartners(device, function string, own Netdev) []Netdev {
	bond := t.target(own.dir + "/master")
	if bond == "" && !strings.Contains(device, "_bond_") {
		return nil
	}
	var partners []Netdev
	for _, n := range t.spareNetdevs(function) {
		if t.target(n.dir+"/master") == bond {
			n.Port = own.Port
			partners = append(partners, n)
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

// looseNetdevs are the netdevs that no RDMA device's folder leads to.
type looseNetdevs struct {
	// children are the IPoIB children that sysfs files as virtual, with what is
	// above them. Only their iflink, which is the key, ties them to a parent.
	children map[int][]Netdev
	nics     []NIC
}

func (t tree) looseNetdevs(known map[string]bool) looseNetdevs {
	loose := looseNetdevs{children: map[int][]Netdev{}}
	quiet := t.unrecorded() // a snapshot has no use for every pod's veth
	for _, name := range quiet.list(netDir, "") {
		if known[name] {
			continue
		}
		entry := netDir + "/" + name
		if function := functionOf(quiet.target(entry)); function != "" && len(t.list(function+"/infiniband", "")) == 0 {
			nic := NIC{Driver: t.driver(function)}
			for _, n := range t.withUppers([]Netdev{{Name: name, dir: t.folder(entry)}}) {
				nic.Names = append(nic.Names, n.Name)
			}
			loose.nics = append(loose.nics, nic)
		} else if function == "" && linkLayers[quiet.text(entry+"/type")] == InfiniBand {
			dir := t.folder(entry)
			parent := t.number(dir+"/iflink", -1)
			loose.children[parent] = append(loose.children[parent], t.withUppers([]Netdev{t.netdev(dir, Upper, 0)})...)
		}
	}
	return loose
}

// withChildren returns a copy of a device's netdevs, with their IPoIB children.
func (l looseNetdevs) withChildren(netdevs []Netdev) []Netdev {
	all := slices.Clone(netdevs)
	for _, parent := range netdevs {
		if parent.Role != Own || parent.layer != InfiniBand {
			continue
		}
		for _, child := range l.children[parent.Index] {
			child.Port = parent.Port
			if !slices.ContainsFunc(all, func(n Netdev) bool { return n.Name == child.Name && n.Port == child.Port }) {
				all = append(all, child)
			}
		}
	}
	return all
}
