package inventory

import (
	"path"
	"regexp"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// representorPort matches the phys_port_name of a representor, such as pf0vf1. That of a physical port is p0.
var representorPort = regexp.MustCompile(`^(c\d+)?(pf|vf)\d`)

// netdevLayers is keyed by a netdev's ARP hardware type.
var netdevLayers = map[string]rdma.LinkLayer{"1": rdma.Ethernet, "32": rdma.InfiniBand}

// netdev reads the netdev whose folder is dir.
func (t tree) netdev(dir string, role rdma.Role, port int) rdma.Netdev {
	return rdma.Netdev{
		Name:      path.Base(dir),
		Role:      role,
		Port:      port,
		Dir:       dir,
		Index:     t.number(dir+"/ifindex", 0),
		Address:   t.text(dir + "/address"),
		LinkLayer: netdevLayers[t.text(dir+"/type")],
	}
}

// softwareNetdevs returns the netdev of a software device, or nothing if the host has no netdev with that name.
func (t tree) softwareNetdevs(name string) []rdma.Netdev {
	if name == "" {
		return nil
	}
	dir := t.folder(netDir + "/" + name)
	if dir == "" {
		return nil
	}
	return []rdma.Netdev{t.netdev(dir, rdma.Own, 1)}
}

// netdevsOf returns the netdevs of a PCI function or an SF. Its own come first,
// and then its IPoIB children and representors.
func (t tree) netdevsOf(parent string) []rdma.Netdev {
	names := t.list(parent+"/net", "")
	// A representor is never alone: the netdev of the physical port is beside it. Knowing that spares
	// most devices a read of phys_port_name, which takes the kernel's network lock.
	mayHaveRepresentors := len(names) > 1

	var own, others []rdma.Netdev
	for _, name := range names {
		dir := parent + "/net/" + name
		port := t.number(dir+"/dev_port", 0) + 1 // dev_port counts from 0, and RDMA ports from 1
		n := t.netdev(dir, rdma.Own, port)
		switch {
		case t.isIPoIBChild(n):
			n.Role = rdma.Upper
			others = append(others, n)
		case mayHaveRepresentors && t.isRepresentor(n):
			n.Role = rdma.Representor
			n.Port = 0
			others = append(others, n)
		default:
			own = append(own, n)
		}
	}
	return append(own, others...)
}

// isIPoIBChild goes by iflink, which is the index of the parent for a child, and otherwise the netdev's own index.
func (t tree) isIPoIBChild(n rdma.Netdev) bool {
	return n.LinkLayer == rdma.InfiniBand && t.number(n.Dir+"/iflink", n.Index) != n.Index
}

func (t tree) isRepresentor(n rdma.Netdev) bool {
	return n.LinkLayer == rdma.Ethernet && representorPort.MatchString(t.text(n.Dir+"/phys_port_name"))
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

// spareNetdevs returns the own netdevs of the card's other PFs that have no RDMA device. Such a
// PF may have given its RDMA device up to a hardware LAG, or may be a further plane of the card.
func (t tree) spareNetdevs(function string) []rdma.Netdev {
	var spare []rdma.Netdev
	for _, sibling := range t.siblings(function) {
		if t.hasRDMADevice(sibling) || t.isVF(sibling) {
			continue
		}
		for _, n := range t.netdevsOf(sibling) {
			if n.Role == rdma.Own {
				spare = append(spare, n)
			}
		}
	}
	return spare
}

// withUppers returns the netdevs, followed by all that are stacked on them, such as a bond and a VLAN on that bond.
func (t tree) withUppers(netdevs []rdma.Netdev) []rdma.Netdev {
	all := slices.Clip(netdevs)
	// The list grows in this loop, so that the uppers of an upper are found too.
	for i := 0; i < len(all); i++ {
		lower := all[i]
		if lower.Role == rdma.Representor {
			continue
		}
		for _, link := range t.list(lower.Dir, "upper_") {
			dir := t.folder(lower.Dir + "/" + link)
			isListed := slices.ContainsFunc(all, func(n rdma.Netdev) bool { return n.Dir == dir && n.Port == lower.Port })
			if dir != "" && !isListed {
				all = append(all, t.netdev(dir, rdma.Upper, lower.Port))
			}
		}
	}
	return all
}

// withMTUs returns the netdevs with their MTUs. It skips the representors, of which there can be hundreds.
func (t tree) withMTUs(netdevs []rdma.Netdev) []rdma.Netdev {
	netdevs = slices.Clone(netdevs)
	for i, n := range netdevs {
		if n.Role != rdma.Representor {
			netdevs[i].MTU = t.number(n.Dir+"/mtu", 0)
		}
	}
	return netdevs
}

// namesAbove returns the name of the netdev whose folder is dir, followed by the names of all that are stacked on it.
func (t tree) namesAbove(name, dir string) []string {
	var names []string
	for _, n := range t.withUppers([]rdma.Netdev{{Name: name, Dir: dir}}) {
		names = append(names, n.Name)
	}
	return names
}
