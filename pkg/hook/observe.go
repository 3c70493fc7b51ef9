package hook

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

// observe reads the facts for a plan. Of the host's links, it reads the addresses of only the parents of the requests.
func observe(requests []request, host, pod netns.NsHandle) (facts, error) {
	hostLinks, err := listLinks()
	if err != nil {
		return facts{}, fmt.Errorf("list the host's links: %w", err)
	}
	// Errors are ignored here, since the plan fails for a parent whose address is missing.
	addresses, _ := inventory.ListAddresses()
	for i, l := range hostLinks {
		if slices.ContainsFunc(requests, func(r request) bool { return r.Parent == l.name }) {
			ofParent, _ := addresses.Of(l.index)
			hostLinks[i].addresses, hostLinks[i].leases = ofParent.Permanent, ofParent.Leased
		}
	}
	f := facts{
		host:           hostLinks,
		ofHost:         addressesIn(addresses),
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
	addresses := map[int][]netip.Prefix{}
	for _, a := range list {
		addresses[a.LinkIndex] = append(addresses[a.LinkIndex], prefixOf(a.IPNet))
	}
	links, linkErr := listLinks()
	for i, l := range links {
		links[i].addresses = addresses[l.index]
	}
	rules, ruleErr := listRules()
	if err := errors.Join(ignoreInterruption(addressErr), linkErr, ruleErr); err != nil {
		return podNetwork{}, fmt.Errorf("read the pod's network: %w", err)
	}
	return podNetwork{links: links, rules: rules}, nil
}

// listLinks returns the links of the thread's namespace, without their addresses.
func listLinks() ([]link, error) {
	list, err := netlink.LinkList()
	links := make([]link, len(list))
	for i, l := range list {
		attrs := l.Attrs()
		links[i] = link{name: attrs.Name, index: attrs.Index, lacksCarrier: attrs.RawFlags&unix.IFF_LOWER_UP == 0}
	}
	return links, ignoreInterruption(err)
}

func addressesIn(list inventory.AddressList) []netip.Addr {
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
