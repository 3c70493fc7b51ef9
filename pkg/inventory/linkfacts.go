package inventory

import (
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// linkFacts are what only netlink tells about a netdev.
type linkFacts struct {
	altNames        []string
	addresses       LinkAddresses
	ipoibAddresses  []netip.Prefix
	routes          map[netip.Prefix][]rdma.Route
	isRecorded      bool
	mayHaveMacvlans bool
}

// A linkReader asks for the facts of one netdev. It returns [ErrNoLink] if the kernel does not have that netdev.
type linkReader func(rdma.Netdev) (linkFacts, error)

// linkFacts returns the facts of the netdevs, by interface index. last is the result of the previous call.
// isComplete is false if netlink has failed for one of them.
func (t tree) linkFacts(netdevs []rdma.Netdev, last map[int]linkFacts) (facts map[int]linkFacts, isComplete bool) {
	if t.recorded != nil {
		return readLinks(netdevs, last, t.recorded.link)
	}
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE) // without a group, this only opens a socket
	if err != nil {
		return last, false
	}
	defer socket.Close()
	return readLinks(netdevs, last, liveLinkReader(netdevs, &nl.SocketHandle{Socket: socket}))
}

// readLinks reads each netdev. If a read fails, the last answer stands. Without a last answer, the result lacks that netdev.
func readLinks(netdevs []rdma.Netdev, last map[int]linkFacts, read linkReader) (facts map[int]linkFacts, isComplete bool) {
	facts, isComplete = map[int]linkFacts{}, true
	for _, n := range netdevs {
		f, err := read(n)
		lastAnswer, hasLastAnswer := last[n.Index]
		switch {
		case err == nil:
			facts[n.Index] = f
		case errors.Is(err, ErrNoLink):
			// Either the netdev has changed since sysfs was read, and that causes another
			// scan. Or this process is outside the host's network, and has never had an answer.
			facts[n.Index] = lastAnswer
		case hasLastAnswer:
			facts[n.Index], isComplete = lastAnswer, false
		default:
			isComplete = false
		}
	}
	return facts, isComplete
}

var errNotRecorded = errors.New("netlink had not answered when the snapshot was taken")

// link is the [linkReader] of a snapshot.
func (f *netlinkFacts) link(n rdma.Netdev) (linkFacts, error) {
	if slices.Contains(f.PendingNetdevs, n.Name) {
		return linkFacts{}, errNotRecorded
	}
	addresses := LinkAddresses{Permanent: f.Subnets[n.Name], Leased: f.LeasedSubnets[n.Name]}
	return linkFacts{
		altNames:        f.AltNames[n.Name],
		addresses:       addresses,
		ipoibAddresses:  f.IPoIBSubnets[n.Name],
		routes:          f.Routes[n.Name],
		isRecorded:      len(addresses.usable()) > 0 || len(f.IPoIBSubnets[n.Name]) > 0,
		mayHaveMacvlans: slices.Contains(f.MacvlanParents, n.Name),
	}, nil
}

// liveLinkReader asks the kernel for each link by itself. A dump of all links would
// grow with the number of pods, and is interrupted whenever a pod starts. netdevs are those of all devices.
func liveLinkReader(netdevs []rdma.Netdev, socket *nl.SocketHandle) linkReader {
	allAddresses := sync.OnceValues(ListAddresses)
	return func(n rdma.Netdev) (linkFacts, error) {
		link, err := liveLink(n, socket)
		if err != nil {
			return linkFacts{}, err
		}
		f := linkFacts{altNames: link.Attrs().AltNames}
		if n.LinkLayer == rdma.InfiniBand {
			f.ipoibAddresses = ipoibAddresses(n, allAddresses)
		}
		if n.LinkLayer != rdma.Ethernet {
			return f, nil
		}
		addresses, err := allAddresses()
		if err != nil {
			return linkFacts{}, err
		}
		f.addresses, err = addresses.Of(n.Index)
		if err != nil {
			return linkFacts{}, err
		}
		f.mayHaveMacvlans = len(f.addresses.usable()) > 0 && mayHaveMacvlans(n, netdevs)
		f.routes, err = gatewayRoutes(link.Attrs(), slices.Concat(f.addresses.usable(), f.addresses.Deprecated))
		return f, err
	}
}

// ipoibAddresses ignores a failure of netlink. These addresses are only reported, so they must not keep an adapter pending.
func ipoibAddresses(n rdma.Netdev, allAddresses func() (AddressList, error)) []netip.Prefix {
	list, _ := allAddresses()
	addresses, _ := list.Of(n.Index)
	return addresses.usable()
}
