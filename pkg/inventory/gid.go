package inventory

import (
	"net/netip"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A GID is an address of a port.
type GID struct {
	Index   int
	Address netip.Addr
	// Type is "IB/RoCE v1" or "RoCE v2".
	Type   string
	Netdev string
}

// bareSubnetPrefix is what an unused entry of an InfiniBand port holds: the default prefix, with no GUID.
var bareSubnetPrefix = netip.MustParseAddr("fe80::")

// GIDs returns the entries of a port's GID table that are in use, on the host under root.
// A scan does not read them, since the tables are large and change with each pod.
func GIDs(d rdma.Device, root string, port int) []GID {
	t := newTree(root)
	dir := portDir(d, port)
	var gids []GID
	for _, name := range t.list(dir+"/gids", "") {
		index, _ := strconv.Atoi(name)
		if gid, isInUse := t.gid(dir, index); isInUse {
			gids = append(gids, gid)
		}
	}
	return gids
}

// GIDTableSize returns the number of entries in a port's GID table, in use or not.
func GIDTableSize(d rdma.Device, root string, port int) int {
	return len(newTree(root).list(portDir(d, port)+"/gids", ""))
}

// FirstGIDs is like [GIDs], but reads only so many entries from the start of the table.
func FirstGIDs(d rdma.Device, root string, port, entries int) []GID {
	t := newTree(root)
	var gids []GID
	for index := range entries {
		if gid, isInUse := t.gid(portDir(d, port), index); isInUse {
			gids = append(gids, gid)
		}
	}
	return gids
}

// gid reads one entry of the table of the port whose folder is dir.
func (t tree) gid(dir string, index int) (gid GID, isInUse bool) {
	name := strconv.Itoa(index)
	address, err := netip.ParseAddr(t.text(dir + "/gids/" + name))
	if err != nil || address.IsUnspecified() || address == bareSubnetPrefix {
		return GID{}, false
	}
	return GID{
		Index:   index,
		Address: address.Unmap(),
		Type:    t.text(dir + "/gid_attrs/types/" + name),
		Netdev:  t.text(dir + "/gid_attrs/ndevs/" + name),
	}, true
}

// IsIWARP reports whether a device's Ethernet ports use iWARP and not RoCE.
// Such a port connects by TCP addresses, and not by GIDs.
func IsIWARP(d rdma.Device, root string) bool {
	return newTree(root).label(d.Dir+"/node_type") == "RNIC"
}
