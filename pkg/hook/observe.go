package hook

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

// observe reads the facts for a plan.
func observe(host, pod netns.NsHandle) (facts, error) {
	addresses, _ := inventory.Addresses() // a parent whose address is missing fails later
	hostLinks, err := listLinks(addresses)
	if err != nil {
		return facts{}, fmt.Errorf("list the host's links: %w", err)
	}
	f := facts{
		host:           hostLinks,
		ofHost:         hostAddresses(),
		ipvlanSettings: func(parents []int) map[int]ipvlanSettings { return findIPVLANs(host, parents) },
	}
	err = inNetwork(pod, func() (err error) {
		f.pod, err = observePod()
		return err
	})
	return f, err
}

// observePod must run in the pod's namespace.
func observePod() (podNetwork, error) {
	list, addressErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	addresses := map[int]inventory.LinkAddresses{}
	for _, a := range list {
		addresses[a.LinkIndex] = inventory.LinkAddresses{Permanent: append(addresses[a.LinkIndex].Permanent, prefixOf(a.IPNet))}
	}
	links, linkErr := listLinks(addresses)
	rules, ruleErr := listRules()
	if err := errors.Join(ignoreInterruption(addressErr), linkErr, ruleErr); err != nil {
		return podNetwork{}, fmt.Errorf("read the pod's network: %w", err)
	}
	return podNetwork{links: links, rules: rules}, nil
}

// listLinks returns the links of the thread's namespace. addresses are keyed by the index of a link.
func listLinks(addresses map[int]inventory.LinkAddresses) ([]link, error) {
	list, err := netlink.LinkList()
	links := make([]link, len(list))
	for i, l := range list {
		attrs := l.Attrs()
		links[i] = link{
			name: attrs.Name, index: attrs.Index, lacksCarrier: attrs.RawFlags&unix.IFF_LOWER_UP == 0,
			addresses: addresses[attrs.Index].Permanent, leases: addresses[attrs.Index].Leased,
		}
	}
	return links, ignoreInterruption(err)
}

// hostAddresses returns the IPv4 and IPv6 addresses of the thread's namespace.
func hostAddresses() []netip.Addr {
	list, _ := netlink.AddrList(nil, netlink.FAMILY_ALL) // the plan also knows the parent's own address from elsewhere
	addresses := make([]netip.Addr, len(list))
	for i, a := range list {
		addresses[i] = prefixOf(a.IPNet).Addr()
	}
	return addresses
}

// ignoreInterruption accepts a list that changed while the kernel sent it. That happens whenever another pod starts.
func ignoreInterruption(err error) error {
	if errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil
	}
	return err
}

// inNetwork runs a function in a network namespace, on a thread that ends with it.
func inNetwork(namespace netns.NsHandle, run func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that no other goroutine gets the thread
		if err := netns.Set(namespace); err != nil {
			result <- fmt.Errorf("enter the pod's network: %w", err)
			return
		}
		result <- run()
	}()
	return <-result
}
