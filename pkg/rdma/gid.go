package rdma

import (
	"net/netip"
	"strconv"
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
func (d Device) GIDs(root string, port int) []GID {
	t, dir := newTree(root), d.portDir(port)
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

// NeedsGID reports whether a port is RoCE. iWARP also runs on Ethernet, but goes by TCP addresses.
func (d Device) NeedsGID(root string, port Port) bool {
	return port.LinkLayer == Ethernet && newTree(root).label(d.dir+"/node_type") != "RNIC"
}

// LimitedPKey returns an InfiniBand port's first P_Key, which libraries use by
// default, and whether it gives only limited membership.
func (d Device) LimitedPKey(root string, port Port) (key string, limited bool) {
	const fullMembership = 0x8000
	if port.LinkLayer != InfiniBand {
		return "", false
	}
	key = newTree(root).text(d.portDir(port.Number) + "/pkeys/0")
	n, err := strconv.ParseUint(key, 0, 16)
	return key, err == nil && n&fullMembership == 0
}
