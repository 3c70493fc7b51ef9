package inventory

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// LinkAddresses are those addresses of one link that can make it a parent. See [rdma.Netdev].
type LinkAddresses struct{ Permanent, Leased []netip.Prefix }

func (a LinkAddresses) all() []netip.Prefix { return slices.Concat(a.Permanent, a.Leased) }

// Addresses returns those of all links, by interface index. After an error, some may be missing.
func Addresses() (map[int]LinkAddresses, error) {
	list, listErr := retryDump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
	errs := []error{listErr}
	all := map[int]LinkAddresses{}
	for _, a := range list {
		address, err := netip.ParsePrefix(a.IPNet.String())
		if err != nil || !isUsable(address.Addr(), a.Flags) {
			continue
		}
		address, err = withPrefixOfLink(address, a.LinkIndex)
		errs = append(errs, err)

		addresses := all[a.LinkIndex]
		if a.Flags&unix.IFA_F_PERMANENT != 0 {
			addresses.Permanent = inLastingOrder(append(addresses.Permanent, address))
		} else {
			addresses.Leased = inLastingOrder(append(addresses.Leased, address))
		}
		all[a.LinkIndex] = addresses
	}
	return all, errors.Join(errs...)
}

// isUsable reports whether an address with these flags can make its link a parent.
func isUsable(address netip.Addr, flags int) bool {
	if address.Is4() {
		return flags&unix.IFA_F_SECONDARY == 0
	}
	// An address that has turned out to be a duplicate stays tentative.
	const unready = unix.IFA_F_TEMPORARY | unix.IFA_F_TENTATIVE | unix.IFA_F_DEPRECATED
	return address.IsGlobalUnicast() && flags&unready == 0
}

// inLastingOrder sorts the IPv6 addresses, since the kernel lists the newest first. The IPv4 addresses keep their order.
func inLastingOrder(addresses []netip.Prefix) []netip.Prefix {
	slices.SortStableFunc(addresses, func(a, b netip.Prefix) int {
		if a.Addr().Is4() && b.Addr().Is4() {
			return 0
		}
		return a.Addr().Compare(b.Addr())
	})
	return addresses
}

// withPrefixOfLink gives an IPv6 /128 the prefix length of the link's own route around it.
// DHCPv6 hands out single addresses, and only the router tells the prefix.
func withPrefixOfLink(address netip.Prefix, linkIndex int) (netip.Prefix, error) {
	if address.Addr().Is4() || !address.IsSingleIP() {
		return address, nil
	}
	routes, err := routesBy(linkIndex, unix.AF_INET6)
	length := 0
	for _, r := range routes {
		if !r.Gateway.IsValid() && !r.To.IsSingleIP() && r.To.Contains(address.Addr()) {
			length = max(length, r.To.Bits())
		}
	}
	if length == 0 {
		return address, err
	}
	return netip.PrefixFrom(address.Addr(), length), err
}

// retryDump asks the kernel for a list. A change to that list interrupts the kernel's
// answer, so it tries several times, and then returns what it has with the error.
func retryDump[T any](dump func() ([]T, error)) (list []T, err error) {
	const tries = 6
	for range tries {
		list, err = dump()
		if !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return list, err
}
