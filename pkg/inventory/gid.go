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

// GIDs returns the entries of a port's table that are set, on the host under
// root. Tables are large and change with each pod, so a scan leaves them out.
func GIDs(d rdma.Device, root string, port int) []GID {
	t, dir := newTree(root), portDir(d, port)
	var gids []GID
	for _, name := range t.list(dir+"/gids", "") {
		index, _ := strconv.Atoi(name)
		address, err := netip.ParseAddr(t.text(dir + "/gids/" + name))
		if err != nil || address.IsUnspecified() || address == netip.MustParseAddr("fe80::") {
			continue
		}
		gids = append(gids, GID{
			Index: index, Address: address.Unmap(),
			Type:   t.text(dir + "/gid_attrs/types/" + name),
			Netdev: t.text(dir + "/gid_attrs/ndevs/" + name),
		})
	}
	return gids
}

// IsIWARP reports whether a device's Ethernet ports are not RoCE, and go by TCP addresses.
func IsIWARP(d rdma.Device, root string) bool {
	return newTree(root).label(d.Dir+"/node_type") == "RNIC"
}

// LimitedPKey returns an InfiniBand port's first P_Key, which libraries use by
// default, and whether it gives only limited membership.
func LimitedPKey(d rdma.Device, root string, port rdma.Port) (key string, limited bool) {
	const fullMembership = 0x8000
	if port.LinkLayer != rdma.InfiniBand {
		return "", false
	}
	key = newTree(root).text(portDir(d, port.Number) + "/pkeys/0")
	n, err := strconv.ParseUint(key, 0, 16)
	return key, err == nil && n&fullMembership == 0
}
