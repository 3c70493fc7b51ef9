package rdma

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// addNetlinkFacts adds the two facts that sysfs lacks: the RDMA namespace mode
// and alternative names. A snapshot brings its own.
func (t tree) addNetlinkFacts(host *Host) error {
	if len(host.Devices) == 0 {
		return nil // asking would make the kernel load ib_core
	}
	facts, err := t.recordedFacts()
	if errors.Is(err, fs.ErrNotExist) {
		facts, err = netlinkFacts{Exclusive: exclusiveMode(), AltNames: altNames(host.Devices)}, nil
	}
	host.Exclusive = facts.Exclusive
	for _, d := range host.Devices {
		for i, n := range d.Netdevs {
			d.Netdevs[i].AltNames = facts.AltNames[n.Name]
		}
	}
	return err
}

func (t tree) exclusive() bool {
	if facts, err := t.recordedFacts(); err == nil {
		return facts.Exclusive
	}
	return exclusiveMode()
}

// exclusiveMode is false on a kernel that cannot tell: those only share.
func exclusiveMode() bool {
	mode, err := netlink.RdmaSystemGetNetnsMode()
	return err == nil && mode == "exclusive"
}

// altNames asks for each link by itself. A dump would grow with the number of
// pods, and is interrupted whenever one starts.
func altNames(devices []Device) map[string][]string {
	handle, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return nil
	}
	defer handle.Close()
	names := map[string][]string{}
	for _, d := range devices {
		for _, n := range d.Netdevs {
			if link := n.live(handle); link != nil {
				names[n.Name] = link.Attrs().AltNames
			}
		}
	}
	return names
}

// live returns the kernel's link, if it is the one that was scanned. Under a
// host root or outside the host's network, the same name may be another link.
func (n Netdev) live(handle *netlink.Handle) netlink.Link {
	link, err := handle.LinkByIndex(n.Index)
	if err != nil || link.Attrs().Name != n.Name {
		return nil
	}
	// The library gives an address of all zeros as none.
	if address := link.Attrs().HardwareAddr.String(); address != n.address && address+strings.Trim(n.address, "0:") != "" {
		return nil
	}
	return link
}

// ErrNoLink tells that the kernel has no such link as was scanned, as just after a rename.
var ErrNoLink = errors.New("no such link")

// SetUp brings the link up if it is down, and reports whether it did. Without
// NET_ADMIN the error is [fs.ErrPermission].
func (n Netdev) SetUp() (bool, error) {
	handle := &netlink.Handle{}
	link := n.live(handle)
	if link == nil {
		return false, ErrNoLink
	} else if link.Attrs().Flags&net.FlagUp != 0 {
		return false, nil
	}
	if err := handle.LinkSetUp(link); err != nil {
		return false, fmt.Errorf("set %s up: %w", n.Name, err)
	}
	return true, nil
}
