package inventory

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// representorPort matches a representor's phys_port_name. An uplink's is p0.
var representorPort = regexp.MustCompile(`^(c\d+)?(pf|vf)\d`)

// linkLayers is keyed by a netdev's ARP hardware type.
var linkLayers = map[string]rdma.LinkLayer{"1": rdma.Ethernet, "32": rdma.InfiniBand}

func (t tree) netdev(dir string, role rdma.Role, port int) rdma.Netdev {
	return rdma.Netdev{
		Name: path.Base(dir), Role: role, Port: port, Dir: dir,
		Index:     t.number(dir+"/ifindex", 0),
		Address:   t.text(dir + "/address"),
		LinkLayer: linkLayers[t.text(dir+"/type")],
	}
}

func (t tree) softwareNetdevs(name string) []rdma.Netdev {
	if name == "" {
		return nil
	}
	if dir := t.folder(netDir + "/" + name); dir != "" {
		return []rdma.Netdev{t.netdev(dir, rdma.Own, 1)}
	}
	return nil
}

// netdevsOf returns the netdevs of a PCI function or an SF, its own first.
func (t tree) netdevsOf(parent string) []rdma.Netdev {
	var own, others []rdma.Netdev
	names := t.list(parent+"/net", "")
	for _, name := range names {
		dir := parent + "/net/" + name
		n := t.netdev(dir, rdma.Own, t.number(dir+"/dev_port", 0)+1)
		switch {
		case n.LinkLayer == rdma.InfiniBand && t.number(dir+"/iflink", n.Index) != n.Index:
			n.Role = rdma.Upper
		// A representor has its uplink beside it. Reading phys_port_name takes the kernel's network lock.
		case n.LinkLayer == rdma.Ethernet && len(names) > 1 && representorPort.MatchString(t.text(dir+"/phys_port_name")):
			n.Role = rdma.Representor
			n.Port = 0
		}
		if n.Role == rdma.Own {
			own = append(own, n)
		} else {
			others = append(others, n)
		}
	}
	return append(own, others...)
}

// ownNetdevNames returns the names of a PF's own netdevs.
func (t tree) ownNetdevNames(pf string) []string {
	return t.pfNames.get(pf, func() (names []string, keep bool) {
		for _, n := range t.netdevsOf(pf) {
			if n.Role == rdma.Own {
				names = append(names, n.Name)
			}
		}
		return names, true
	})
}

// spareNetdevs returns the netdevs of the card's other functions that have no
// RDMA device. They may have given it up to a hardware LAG, or be further planes.
func (t tree) spareNetdevs(function string) []rdma.Netdev {
	var netdevs []rdma.Netdev
	for _, sibling := range t.siblings(function) {
		if len(t.list(sibling+"/infiniband", "")) == 0 && t.target(sibling+"/physfn") == "" {
			netdevs = append(netdevs, t.netdevsOf(sibling)...)
		}
	}
	return slices.DeleteFunc(netdevs, func(n rdma.Netdev) bool { return n.Role != rdma.Own })
}

// lagPartners returns the netdevs that are in a hardware LAG with own.
func (t tree) lagPartners(device, function string, own rdma.Netdev) []rdma.Netdev {
	bond := t.target(own.Dir + "/master")
	if bond == "" && !strings.Contains(device, "_bond_") {
		return nil
	}
	var partners []rdma.Netdev
	for _, n := range t.spareNetdevs(function) {
		if t.target(n.Dir+"/master") == bond {
			n.Port = own.Port
			partners = append(partners, n)
		}
	}
	return partners
}

// membership is zero unless the netdev is in a bond. These files need no lock, and no firmware.
func (t tree) membership(n rdma.Netdev) rdma.Membership {
	status := t.text(n.Dir + "/bonding_slave/mii_status")
	if status == "" {
		return rdma.Membership{}
	}
	bond := t.target(n.Dir + "/master")
	mode, _, _ := strings.Cut(t.text(bond+"/bonding/mode"), " ")
	return rdma.Membership{Name: path.Base(bond), Down: status == "down", Shares: mode != "active-backup" && mode != "broadcast"}
}

// withUppers appends what is stacked on the netdevs, at any height.
func (t tree) withUppers(netdevs []rdma.Netdev) []rdma.Netdev {
	for i := 0; i < len(netdevs); i++ {
		lower := netdevs[i]
		if lower.Role == rdma.Representor {
			continue
		}
		for _, link := range t.list(lower.Dir, "upper_") {
			dir := t.folder(lower.Dir + "/" + link)
			known := func(n rdma.Netdev) bool { return n.Dir == dir && n.Port == lower.Port }
			if dir != "" && !slices.ContainsFunc(netdevs, known) {
				netdevs = append(netdevs, t.netdev(dir, rdma.Upper, lower.Port))
			}
		}
	}
	return netdevs
}

// looseNetdevs are the netdevs that no RDMA device's folder leads to.
type looseNetdevs struct {
	// children are the IPoIB children that sysfs files as virtual, with what is
	// above them. Only their iflink, which is the key, ties them to a parent.
	children map[int][]rdma.Netdev
	nics     []rdma.NIC
}

func (t tree) looseNetdevs(known map[string]bool) looseNetdevs {
	loose := looseNetdevs{children: map[int][]rdma.Netdev{}}
	quiet := t.unrecorded() // an archive has no use for every pod's veth
	for _, name := range quiet.list(netDir, "") {
		if known[name] {
			continue
		}
		entry := netDir + "/" + name
		if function := functionOf(quiet.target(entry)); function != "" && len(t.list(function+"/infiniband", "")) == 0 {
			nic := rdma.NIC{Driver: t.driver(function)}
			for _, n := range t.withUppers([]rdma.Netdev{{Name: name, Dir: t.folder(entry)}}) {
				nic.Names = append(nic.Names, n.Name)
			}
			loose.nics = append(loose.nics, nic)
		} else if function == "" && linkLayers[quiet.text(entry+"/type")] == rdma.InfiniBand {
			dir := t.folder(entry)
			parent := t.number(dir+"/iflink", -1)
			loose.children[parent] = append(loose.children[parent], t.withUppers([]rdma.Netdev{t.netdev(dir, rdma.Upper, 0)})...)
		}
	}
	return loose
}

// withChildren returns a copy of a device's netdevs, with their IPoIB children.
func (l looseNetdevs) withChildren(netdevs []rdma.Netdev) []rdma.Netdev {
	all := slices.Clone(netdevs)
	for _, parent := range netdevs {
		if parent.Role != rdma.Own || parent.LinkLayer != rdma.InfiniBand {
			continue
		}
		for _, child := range l.children[parent.Index] {
			child.Port = parent.Port
			if !slices.ContainsFunc(all, func(n rdma.Netdev) bool { return n.Name == child.Name && n.Port == child.Port }) {
				all = append(all, child)
			}
		}
	}
	return all
}
