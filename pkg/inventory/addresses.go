package inventory

import (
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// PermanentAddresses returns the primary IPv4 addresses that have no lease, by interface index.
func PermanentAddresses() map[int][]netip.Prefix {
	addresses := map[int][]netip.Prefix{}
	for _, a := range listAddresses() {
		isPermanent := a.Flags&unix.IFA_F_PERMANENT != 0
		isSecondary := a.Flags&unix.IFA_F_SECONDARY != 0
		if !isPermanent || isSecondary {
			continue
		}
		if prefix, err := netip.ParsePrefix(a.IPNet.String()); err == nil {
			addresses[a.LinkIndex] = append(addresses[a.LinkIndex], prefix)
		}
	}
	return addresses
}

// listAddresses returns the IPv4 addresses of all links. A change of any address interrupts
// the kernel's answer, so it tries several times, and then returns what it has.
func listAddresses() []netlink.Addr {
	const tries = 6
	var addresses []netlink.Addr
	for range tries {
		var err error
		addresses, err = netlink.AddrList(nil, netlink.FAMILY_V4)
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return addresses
}
