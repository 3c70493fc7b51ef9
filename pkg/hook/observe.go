package hook

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

// observe reads the facts for a plan.
func observe(host, pod netns.NsHandle) (facts, error) {
	hostLinks, err := listLinks(inventory.PermanentAddresses())
	if err != nil {
		return facts{}, fmt.Errorf("list the host's links: %w", err)
	}
	f := facts{
		host:           hostLinks,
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
	list, addressErr := netlink.AddrList(nil, netlink.FAMILY_V4)
	addresses := map[int][]netip.Prefix{}
	for _, a := range list {
		addresses[a.LinkIndex] = append(addresses[a.LinkIndex], prefixOf(a.IPNet))
	}
	links, linkErr := listLinks(addresses)
	rules, ruleErr := listRules()
	if err := errors.Join(ignoreInterruption(addressErr), linkErr, ruleErr); err != nil {
		return podNetwork{}, fmt.Errorf("read the pod's network: %w", err)
	}
	return podNetwork{links: links, rules: rules}, nil
}

// listLinks returns the links of the thread's namespace. addresses are keyed by the index of a link.
func listLinks(addresses map[int][]netip.Prefix) ([]link, error) {
	list, err := netlink.LinkList()
	links := make([]link, len(list))
	for i, l := range list {
		attrs := l.Attrs()
		links[i] = link{name: attrs.Name, index: attrs.Index, addresses: addresses[attrs.Index]}
	}
	return links, ignoreInterruption(err)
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
