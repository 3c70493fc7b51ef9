package inventory

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// linkRequest asks for one link, as netlink.LinkByIndex does, but without the details of each VF.
// For those, the kernel would hold its network lock while it asks the firmware.
func linkRequest(index int) *nl.NetlinkRequest {
	const skipStatistics = 1 << 3 // RTEXT_FILTER_SKIP_STATS
	header := nl.NewIfInfomsg(unix.AF_UNSPEC)
	header.Index = int32(index)
	request := nl.NewNetlinkRequest(unix.RTM_GETLINK, 0)
	request.AddData(header)
	request.AddData(nl.NewRtAttr(unix.IFLA_EXT_MASK, nl.Uint32Attr(skipStatistics)))
	return request
}

// linkAt returns the kernel's link with that index, or [ErrNoLink] if there is none.
// If socket is nil, the request opens a socket of its own.
func linkAt(index int, socket *nl.SocketHandle) (netlink.Link, error) {
	if index <= 0 {
		return nil, ErrNoLink
	}
	request := linkRequest(index)
	if socket != nil {
		request.Sockets = map[int]*nl.SocketHandle{unix.NETLINK_ROUTE: socket}
	}
	answers, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWLINK)
	if err != nil && !errors.Is(err, unix.ENODEV) {
		return nil, err
	}
	if len(answers) != 1 {
		return nil, ErrNoLink
	}
	return netlink.LinkDeserialize(nil, answers[0])
}

// liveLink returns the kernel's link for a netdev that was read from sysfs, or [ErrNoLink]. The index,
// the name and the hardware address must all agree. Under a host root, or outside the host's
// network namespace, the same name may belong to another link.
func liveLink(n rdma.Netdev, socket *nl.SocketHandle) (netlink.Link, error) {
	link, err := linkAt(n.Index, socket)
	if err != nil {
		return nil, err
	}
	if link.Attrs().Name != n.Name || !isSameAddress(link.Attrs().HardwareAddr, n.Address) {
		return nil, ErrNoLink
	}
	return link, nil
}

// isSameAddress compares a hardware address from netlink with one from sysfs.
func isSameAddress(fromNetlink net.HardwareAddr, fromSysfs string) bool {
	if len(fromNetlink) == 0 {
		// The netlink library gives an address of all zeros as no address.
		return strings.Trim(fromSysfs, "0:") == ""
	}
	return fromNetlink.String() == fromSysfs
}

// ErrNoLink tells that the kernel does not have the link that was scanned, as just after a rename.
var ErrNoLink = errors.New("no such link")

// SetUp brings the link up if it is down, and reports whether it did. Without
// NET_ADMIN the error is [io/fs.ErrPermission]. It can block while the firmware does.
func SetUp(n rdma.Netdev) (bool, error) {
	link, err := liveLink(n, nil)
	if err != nil {
		return false, err
	}
	if link.Attrs().Flags&net.FlagUp != 0 {
		return false, nil
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return false, fmt.Errorf("set %s up: %w", n.Name, err)
	}
	return true, nil
}
