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
		address, err := netip.ParseAddr(t.text(dir + "/gids/" + name))
		if err != nil {
			continue
		}
		if address.IsUnspecified() || address == bareSubnetPrefix {
			continue // the entry is not in use
		}
		index, _ := strconv.Atoi(name)
		gids = append(gids, GID{
			Index:   index,
			Address: address.Unmap(),
			Type:    t.text(dir + "/gid_attrs/types/" + name),
			Netdev:  t.text(dir + "/gid_attrs/ndevs/" + name),
		})
	}
	return gids
}

// IsIWARP reports whether a device's Ethernet ports use iWARP and not RoCE.
// Such a port connects by TCP addresses, and not by GIDs.
func IsIWARP(d rdma.Device, root string) bool {
	return newTree(root).label(d.Dir+"/node_type") == "RNIC"
}

// LimitedPKey returns an InfiniBand port's first P_Key, which libraries use by
// default, and whether that key gives only limited membership.
func LimitedPKey(d rdma.Device, root string, port rdma.Port) (key string, limited bool) {
	const fullMembershipBit = 0x8000
	if port.LinkLayer != rdma.InfiniBand {
		return "", false
	}
	key = newTree(root).text(portDir(d, port.Number) + "/pkeys/0")
	number, err := strconv.ParseUint(key, 0, 16)
	if err != nil {
		return key, false
	}
	return key, number&fullMembershipBit == 0
}
