package inventory

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// LinkAddresses are those addresses of one link that matter to networks. See [rdma.Netdev].
type LinkAddresses struct{ Permanent, Leased, Deprecated []netip.Prefix }

// usable returns those that can make the link a parent.
func (a LinkAddresses) usable() []netip.Prefix { return slices.Concat(a.Permanent, a.Leased) }

// An AddressList has the addresses of all links.
type AddressList []netlink.Addr

// ListAddresses asks the kernel. After an error, some addresses may be missing.
func ListAddresses() (AddressList, error) {
	return retryDump(func() ([]netlink.Addr, error) { return netlink.AddrList(nil, netlink.FAMILY_ALL) })
}

// Of returns the addresses of one link. It may ask the kernel for that link's routes.
func (list AddressList) Of(linkIndex int) (LinkAddresses, error) {
	var of LinkAddresses
	routes := sync.OnceValues(func() ([]rdma.Route, error) { return routesBy(linkIndex, unix.AF_INET6) })
	for _, a := range list {
		if a.LinkIndex != linkIndex {
			continue
		}
		address, err := netip.ParsePrefix(a.IPNet.String())
		if err != nil || !isPrimary(address.Addr(), a.Flags) {
			continue
		}
		if address.Addr().Is6() && address.IsSingleIP() { // DHCPv6 hands out single addresses, and only the router tells the prefix
			around, err := routes()
			if err != nil {
				return LinkAddresses{}, err
			}
			address = withPrefixOfRoute(address, around)
		}
		switch {
		case address.Addr().Is6() && a.Flags&unix.IFA_F_DEPRECATED != 0:
			of.Deprecated = append(of.Deprecated, address)
		case a.Flags&unix.IFA_F_PERMANENT != 0:
			of.Permanent = append(of.Permanent, address)
		default:
			of.Leased = append(of.Leased, address)
		}
	}
	slices.SortStableFunc(of.Permanent, inLastingOrder)
	slices.SortStableFunc(of.Leased, inLastingOrder)
	return of, nil
}

// isPrimary is false for an IPv4 address that is secondary, and for an IPv6 address that is not global, stable and confirmed.
func isPrimary(address netip.Addr, flags int) bool {
	if address.Is4() {
		return flags&unix.IFA_F_SECONDARY == 0
	}
	// An address that has turned out to be a duplicate stays tentative.
	return address.IsGlobalUnicast() && flags&(unix.IFA_F_TEMPORARY|unix.IFA_F_TENTATIVE) == 0
}

// inLastingOrder sorts the IPv6 addresses, since the kernel lists the newest first. The IPv4 addresses keep their order.
func inLastingOrder(a, b netip.Prefix) int {
	if a.Addr().Is4() && b.Addr().Is4() {
		return 0
	}
	return a.Addr().Compare(b.Addr())
}

// withPrefixOfRoute gives an address the length of the narrowest route around it that needs no gateway, if there is one.
func withPrefixOfRoute(address netip.Prefix, routes []rdma.Route) netip.Prefix {
	length := 0
	for _, r := range routes {
		if !r.Gateway.IsValid() && !r.To.IsSingleIP() && r.To.Contains(address.Addr()) {
			length = max(length, r.To.Bits())
		}
	}
	return netip.PrefixFrom(address.Addr(), cmp.Or(length, address.Bits()))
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
