package inventory

import (
	"slices"
	"sort"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// portLayers is keyed by a port's link_layer.
var portLayers = map[string]rdma.LinkLayer{"InfiniBand": rdma.InfiniBand, "Ethernet": rdma.Ethernet}

func portDir(d rdma.Device, number int) string { return d.Dir + "/ports/" + strconv.Itoa(number) }

// ports lists a device's ports with their link layers, which the driver knows without asking the firmware.
func (t tree) ports(d rdma.Device) []rdma.Port {
	var ports []rdma.Port
	for _, name := range t.list(d.Dir+"/ports", "") {
		number, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		layer := portLayers[t.text(portDir(d, number)+"/link_layer")]
		ports = append(ports, rdma.Port{Number: number, LinkLayer: layer})
	}
	if len(ports) == 0 {
		return []rdma.Port{{Number: 1}} // every device has a port, even if sysfs does not show it
	}
	return ports
}

// completePorts returns a copy of a device's ports, with missing link layers
// filled in and with the facts about their GID tables. The device must have its netdevs.
func (t tree) completePorts(d rdma.Device) []rdma.Port {
	ports := slices.Clone(d.Ports)
	for i := range ports {
		p := &ports[i]
		if p.LinkLayer == "" {
			p.LinkLayer = t.layerFromNetdev(d, p.Number)
		}
		p.RawEthernet = p.LinkLayer == rdma.Ethernet && t.hasEmptyGIDTable(d, p.Number)
		if p.LinkLayer == rdma.Ethernet {
			p.GIDRoom = t.gidRoom(d, p.Number)
		}
	}
	return ports
}

// layerFromNetdev returns the link layer of a port's netdev, if the port's own link_layer cannot be read.
// It returns "" for a port that does name a link layer, as EFA does with "Unknown".
func (t tree) layerFromNetdev(d rdma.Device, port int) rdma.LinkLayer {
	i := slices.IndexFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Port == port })
	if i < 0 || t.text(portDir(d, port)+"/link_layer") != "" {
		return ""
	}
	return d.Netdevs[i].LinkLayer
}

func (t tree) hasEmptyGIDTable(d rdma.Device, port int) bool {
	table := portDir(d, port) + "/gids"
	return t.exists(table) && !t.exists(table+"/0")
}

// gidRoom returns how many IP addresses a port's GID table can hold. It searches for the table's end, since to list a table is slow.
func (t tree) gidRoom(d rdma.Device, port int) int {
	const largestTable = 4096
	dir := portDir(d, port)
	entries := sort.Search(largestTable, func(index int) bool { return !t.exists(dir + "/gids/" + strconv.Itoa(index)) })
	if entries > 0 && t.text(dir+"/gid_attrs/types/0") == "IB/RoCE v1" {
		return entries / 2 // each address has one entry for RoCE v1, and one for v2
	}
	return entries
}
