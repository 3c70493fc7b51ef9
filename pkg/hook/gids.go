package hook

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// defaultGIDs is how many entries at the start of a table can come from the port's hardware address.
const defaultGIDs = 2

// gidTables are those of the ports below one parent. MLNX_OFED and DOCA show a thread only the GIDs of its own network namespace.
type gidTables struct {
	ports []grant.Port
	// root is the folder that holds sys.
	root string
}

func deviceOf(port grant.Port) rdma.Device {
	return rdma.Device{Dir: "/sys/class/infiniband/" + port.Device}
}

// has reports whether any of the ports has a GID for an address of a link, among so many entries from the start of its table.
func (t gidTables) has(address netip.Addr, link string, entries int) bool {
	isWanted := func(gid inventory.GID) bool { return gid.Address == address && gid.Netdev == link }
	return slices.ContainsFunc(t.ports, func(port grant.Port) bool {
		return slices.ContainsFunc(inventory.FirstGIDs(deviceOf(port), t.root, port.Number, entries), isWanted)
	})
}

// addresses returns those of all GIDs.
func (t gidTables) addresses() []netip.Addr {
	var addresses []netip.Addr
	for _, port := range t.ports {
		for _, gid := range inventory.GIDs(deviceOf(port), t.root, port.Number) {
			addresses = append(addresses, gid.Address)
		}
	}
	return addresses
}

// explainNoGID returns the failure for an address that has got no GID. It must run in the host's namespace.
//
// It blames the host only if the host's own addresses fill a table. Pods can fill one too, and no pod may make a node unhealthy.
func (t gidTables) explainNoGID(ofHost []netip.Addr) error {
	var shares []string
	for _, port := range t.ports {
		filled := 0
		for _, gid := range inventory.GIDs(deviceOf(port), t.root, port.Number) {
			if gid.Index < defaultGIDs || slices.Contains(ofHost, gid.Address) {
				filled++
			}
		}
		size := inventory.GIDTableSize(deviceOf(port), t.root, port.Number)
		share := fmt.Sprintf("the host's own addresses take %d of the %d GIDs of %s port %d", filled, size, port.Device, port.Number)
		if size > 0 && filled == size {
			return &failure{cause: grant.GIDsOfHost, fact: share, fix: "remove addresses or VLANs from that port"}
		}
		shares = append(shares, share)
	}
	return &failure{
		cause: grant.NoGID,
		fact:  "its address has got no GID, probably because the GID table is full (" + strings.Join(shares, ", and ") + ")",
		fix:   "lower rdmaHcaMax, or remove addresses from the host",
	}
}
