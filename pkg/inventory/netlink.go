package inventory

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// linkFacts are what only netlink tells of a netdev.
type linkFacts struct {
	altNames    []string
	addresses   []netip.Prefix
	hasMacvlans bool
}

// linkFacts returns them by interface index. It asks for each link by itself:
// a dump would grow with the number of pods, and is interrupted whenever one starts.
func (t tree) linkFacts(netdevs []rdma.Netdev) map[int]linkFacts {
	facts := map[int]linkFacts{}
	if t.recorded != nil {
		for _, n := range netdevs {
			facts[n.Index] = linkFacts{t.recorded.AltNames[n.Name], t.recorded.Subnets[n.Name], slices.Contains(t.recorded.MacvlanParents, n.Name)}
		}
		return facts
	}
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE) // to no group
	if err != nil {
		return nil
	}
	defer socket.Close()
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
		f.hasMacvlans = len(f.addresses) > 0 && hasMacvlans(n, netdevs)
		facts[n.Index] = f
	}
	return facts
}

// linkRequest is netlink.LinkByIndex without the details of each VF, for which
// the kernel would hold its network lock while it asks the firmware.
func linkRequest(index int) *nl.NetlinkRequest {
	const skipStatistics = 1 << 3 // RTEXT_FILTER_SKIP_STATS
	request := nl.NewNetlinkRequest(unix.RTM_GETLINK, 0)
	header := nl.NewIfInfomsg(unix.AF_UNSPEC)
	header.Index = int32(index)
	request.AddData(header)
	request.AddData(nl.NewRtAttr(unix.IFLA_EXT_MASK, nl.Uint32Attr(skipStatistics)))
	return request
}

// linkAt returns nil if the kernel has no such link. With a nil socket it opens one of its own.
func linkAt(index int, socket *nl.SocketHandle) netlink.Link {
	request := linkRequest(index)
	if socket != nil {
		request.Sockets = map[int]*nl.SocketHandle{unix.NETLINK_ROUTE: socket}
	}
	answers, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if err != nil || len(answers) != 1 {
		return nil
	}
	link, err := netlink.LinkDeserialize(nil, answers[0])
	if err != nil {
		return nil
	}
	return link
}

// liveLink returns the kernel's link, if it is the one that was scanned. Under a
// host root or outside the host's network, the same name may be another link.
func liveLink(n rdma.Netdev, socket *nl.SocketHandle) netlink.Link {
	link := linkAt(n.Index, socket)
	if link == nil || link.Attrs().Name != n.Name {
		return nil
	}
	// The library gives an address of all zeros as none.
	if address := link.Attrs().HardwareAddr.String(); address != n.Address && address+strings.Trim(n.Address, "0:") != "" {
		return nil
	}
	return link
}

// ErrNoLink tells that the kernel has no such link as was scanned, as just after a rename.
var ErrNoLink = errors.New("no such link")

// SetUp brings the link up if it is down, and reports whether it did. Without
// NET_ADMIN the error is [io/fs.ErrPermission]. It can block while the firmware does.
func SetUp(n rdma.Netdev) (bool, error) {
	link := liveLink(n, nil)
	if link == nil {
		return false, ErrNoLink
	} else if link.Attrs().Flags&net.FlagUp != 0 {
		return false, nil
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return false, fmt.Errorf("set %s up: %w", n.Name, err)
	}
	return true, nil
}
