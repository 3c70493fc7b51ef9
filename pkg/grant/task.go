package grant

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Task is a [Hook] with the names that its adapter has on today's host. Its JSON form is the hook's argument.
type Task struct {
	// Name is the CDI name, under which the hook records its result.
	Name      string     `json:"name,omitempty"`
	Memlock   uint64     `json:"memlock,omitempty"`
	Interface *Interface `json:"rail,omitempty"`
}

// An Interface is one that a pod gets on a rail.
type Interface struct {
	rdma.Network
	Key string `json:"key"`
	// Port has no Device if the adapter is gone.
	Port
	// Parent is the host's link on that rail, or empty if the adapter has none.
	Parent string `json:"parent"`
	// Gateway is the one through which Parent reaches the fabric, or zero.
	Gateway netip.Addr `json:"gateway,omitzero"`
	// BondedPorts are the other ports below Parent. In an active-backup bond, only the active one has the GIDs.
	BondedPorts []Port `json:"bondedPorts,omitempty"`
	// OpenTCP is the pool's tcpOnRails. It counts only while the pod has no interface on this network yet.
	OpenTCP bool `json:"openTCP,omitempty"`
}

// A Port names one port of an adapter.
type Port struct {
	Device string `json:"device"`
	Number int    `json:"port"`
}

// Task returns what the hook has to do on a host. fabric has all networks of the config.
func (h Hook) Task(host rdma.Host, fabric []rdma.Network) Task {
	if !h.IsInterface() {
		return Task{Name: h.Name(), Memlock: h.Memlock}
	}
	wanted := &Interface{Network: h.Network, Key: h.Key, Port: Port{Number: h.Port}}
	for _, d := range host.Devices {
		if d.Key != h.Key {
			continue
		}
		parent, hasParent := h.Network.ParentOf(d, h.Port, fabric) // without one, the hook can only mend an interface that the pod has
		wanted.Device, wanted.Parent, wanted.Gateway = d.Name, parent.Netdev.Name, parent.Way.Gateway()
		links := []string{wanted.Parent}
		if !hasParent {
			links = linksAbove(d, h.Port) // any of them may have been the parent
		}
		isOwn := func(port Port) bool { return port == wanted.Port }
		wanted.BondedPorts = slices.DeleteFunc(portsBelow(links, host), isOwn)
	}
	return Task{Name: h.Name(), Interface: wanted}
}

// linksAbove returns the names of the links whose traffic may go through a port.
func linksAbove(d rdma.Device, port int) []string {
	var names []string
	for _, n := range d.Netdevs {
		if d.MayCarry(port, n) {
			names = append(names, n.Name)
		}
	}
	return names
}

// portsBelow returns each port through which the traffic of one of these links may go.
func portsBelow(links []string, host rdma.Host) []Port {
	isListed := func(name string) bool { return slices.Contains(links, name) }
	var ports []Port
	for _, d := range host.Devices {
		for _, port := range d.Ports {
			if slices.ContainsFunc(linksAbove(d, port.Number), isListed) {
				ports = append(ports, Port{Device: d.Name, Number: port.Number})
			}
		}
	}
	return ports
}

const interfacePrefix = "rdmapod"

// ClosedLabel is the label of a pod's address on which TCP is closed. getifaddrs and SIOCGIFCONF give a label as the name of the interface.
//
// Unless it is told otherwise, Open MPI opens TCP connections on each interface that it finds, and aborts if one
// is closed. It leaves out "lo", and so does NCCL. RDMA goes by the address and its link, and ignores the label.
const ClosedLabel = "lo"

// ClosingPriority is that of the routing rule which closes TCP on a pod's address.
const ClosingPriority = 31000

// InterfaceName returns the name of a pod's interface on the parent link with this index.
// No link of the host may have that name, since the kernel looks for it there too.
func InterfaceName(parentIndex int) string { return interfacePrefix + strconv.Itoa(parentIndex) }

// ParseInterfaceName is the inverse of [InterfaceName]. It reports false for any other name.
func ParseInterfaceName(name string) (parentIndex int, ok bool) {
	number, hasPrefix := strings.CutPrefix(name, interfacePrefix)
	parentIndex, err := strconv.Atoi(number)
	return parentIndex, hasPrefix && err == nil
}
