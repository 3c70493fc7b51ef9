package inventory

import (
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// linkAddresses are the primary IPv4 addresses of one link.
type linkAddresses struct{ permanent, leased []netip.Prefix }

// PermanentAddresses returns the primary IPv4 addresses that have no lease, by interface index.
// If netlink fails, the result has those that were read until then.
func PermanentAddresses() map[int][]netip.Prefix {
	all, _ := primaryAddresses()
	permanent := map[int][]netip.Prefix{}
	for index, addresses := range all {
		permanent[index] = addresses.permanent
	}
	return permanent
}

// primaryAddresses returns the addresses by interface index. After an error, some may be missing.
func primaryAddresses() (map[int]linkAddresses, error) {
	list, listErr := listAddresses()
	all := map[int]linkAddresses{}
	for _, a := range list {
		prefix, err := netip.ParsePrefix(a.IPNet.String())
		if err != nil || a.Flags&unix.IFA_F_SECONDARY != 0 {
			continue
		}
		addresses := all[a.LinkIndex]
		if a.Flags&unix.IFA_F_PERMANENT != 0 {
			addresses.permanent = append(addresses.permanent, prefix)
		} else {
			addresses.leased = append(addresses.leased, prefix)
		}
		all[a.LinkIndex] = addresses
	}
	return all, listErr
}

// listAddresses returns the IPv4 addresses of all links. A change of any address interrupts
// the kernel's answer, so it tries several times, and then returns what it has with the error.
func listAddresses() (addresses []netlink.Addr, err error) {
	const tries = 6
	for range tries {
		addresses, err = netlink.AddrList(nil, netlink.FAMILY_V4)
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return addresses, err
}
