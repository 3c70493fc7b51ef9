package host

import (
	"fmt"
	"os"
	"path"
	"strconv"
)

func (h *Host) addNetdev(parent, name, layer string, devPort int) string {
	dir, index := parent+"/net/"+name, h.next("ifindex")
	h.netdevs[name] = dir
	h.Write(dir+"/type", map[string]string{InfiniBand: "32", Ethernet: "1"}[layer])
	h.Write(dir+"/mtu", map[string]string{InfiniBand: "4092", Ethernet: "9000"}[layer])
	h.Write(dir+"/ifindex", strconv.Itoa(index))
	h.Write(dir+"/iflink", strconv.Itoa(index))
	h.Write(dir+"/dev_port", strconv.Itoa(devPort))
	h.Write(dir+"/address", fmt.Sprintf("02:00:00:00:%02x:%02x", index>>8, index&0xff))
	h.Link("/sys/class/net/"+name, dir)
	return dir
}

// NetdevDir returns the sysfs folder of a netdev.
func (h *Host) NetdevDir(name string) string { return h.netdevs[name] }

// Stack puts a virtual netdev, such as a VLAN, above others.
func (h *Host) Stack(name string, lowers ...string) {
	dir := h.addNetdev("/sys/devices/virtual", name, Ethernet, 0)
	for _, lower := range lowers {
		h.Link(h.netdevs[lower]+"/upper_"+name, dir)
		h.Link(dir+"/lower_"+lower, h.netdevs[lower])
	}
}

// Bond puts a bond above its members.
func (h *Host) Bond(name string, members ...string) {
	h.Stack(name, members...)
	for _, member := range members {
		h.Link(h.netdevs[member]+"/master", h.netdevs[name])
		h.SetBondLink(member, "up")
	}
	h.Write(h.netdevs[name]+"/bonding/mode", "802.3ad 4")
}

// SetBondLink takes "up" or "down".
func (h *Host) SetBondLink(member, status string) {
	h.Write(h.netdevs[member]+"/bonding_slave/mii_status", status)
}

// Child adds an IPoIB child. Drivers file it either beside its parent, or as virtual.
func (h *Host) Child(name, parent string, virtual bool) {
	home := path.Dir(path.Dir(h.netdevs[parent]))
	if virtual {
		home = "/sys/devices/virtual"
	}
	h.Link(h.addNetdev(home, name, InfiniBand, 0)+"/iflink", h.netdevs[parent]+"/ifindex")
}

// Representor adds a switchdev representor beside an uplink.
func (h *Host) Representor(name, uplink, portName string) {
	h.Write(h.netdevs[uplink]+"/phys_port_name", "p0")
	h.Write(h.addNetdev(path.Dir(path.Dir(h.netdevs[uplink])), name, Ethernet, 0)+"/phys_port_name", portName)
}

// MoveIntoPod takes a netdev out of the host's network namespace.
func (h *Host) MoveIntoPod(name string) {
	h.Delete("/sys/class/net/" + name)
	h.Delete(h.netdevs[name])
	delete(h.netdevs, name)
}

// RenameNetdev gives another name to a netdev that has nothing stacked on it.
func (h *Host) RenameNetdev(from, to string) {
	dir := path.Dir(h.netdevs[from]) + "/" + to
	must(os.Rename(h.Path(h.netdevs[from]), h.Path(dir)))
	h.Delete("/sys/class/net/" + from)
	h.Link("/sys/class/net/"+to, dir)
	h.netdevs[to] = dir
	delete(h.netdevs, from)
}
