package inventory

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// linkFacts are what only netlink tells about a netdev.
type linkFacts struct {
	altNames    []string
	addresses   []netip.Prefix
	hasMacvlans bool
}

// linkFacts returns the facts of the netdevs, by interface index.
func (t tree) linkFacts(netdevs []rdma.Netdev) map[int]linkFacts {
	if t.recorded != nil {
		return recordedLinkFacts(t.recorded, netdevs)
	}
	return liveLinkFacts(netdevs)
}

func recordedLinkFacts(recorded *netlinkFacts, netdevs []rdma.Netdev) map[int]linkFacts {
	facts := map[int]linkFacts{}
	for _, n := range netdevs {
		facts[n.Index] = linkFacts{
			altNames:    recorded.AltNames[n.Name],
			addresses:   recorded.Subnets[n.Name],
			hasMacvlans: slices.Contains(recorded.MacvlanParents, n.Name),
		}
	}
	return facts
}

// liveLinkFacts asks the kernel for each link by itself. A dump of all links would
// grow with the number of pods, and is interrupted whenever a pod starts.
func liveLinkFacts(netdevs []rdma.Netdev) map[int]linkFacts {
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE) // without a group, this only opens a socket
	if err != nil {
		return nil
	}
	defer socket.Close()

	facts := map[int]linkFacts{}
	addresses := sync.OnceValue(PermanentAddresses)
	for _, n := range netdevs {
		link := liveLink(n, &nl.SocketHandle{Socket: socket})
		if link == nil {
			continue
		}
		f := linkFacts{altNames: link.Attrs().AltNames}
		if n.LinkLayer == rdma.Ethernet {
			f.addresses = addresses()[n.Index]
		}
		if len(f.addresses) > 0 {
			f.hasMacvlans = hasMacvlans(n, netdevs)
		}
		facts[n.Index] = f
	}
	return facts
}
