package hook

// This file carries a plan out.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// apply makes the new interfaces of a plan. If one fails, it removes all new links. before is the pod's network as the plan has seen it.
func apply(p plan, pod netns.NsHandle, before podNetwork, deadline time.Time) error {
	err := addInterfaces(p, pod, deadline)
	hasFailed := err != nil
	// What cannot be mended or removed here does not stop the container. It goes with the pod.
	_ = inNetwork(pod, func() error {
		if hasFailed {
			undo(p, before)
		} else {
			mend(p)
			removeStaleRules(nil)
		}
		return nil
	})
	return err
}

// addInterfaces makes the links, and then finds their addresses in parallel.
func addInterfaces(p plan, pod netns.NsHandle, deadline time.Time) error {
	if len(p.added) == 0 {
		return nil
	}
	for _, l := range p.links {
		err := addLink(l, pod)
		if errors.Is(err, unix.EOPNOTSUPP) { // that concerns all adapters
			return &failure{cause: grant.NoIPVLAN, names: p.names(), fact: "the kernel cannot make an ipvlan", fix: "install its module ipvlan"}
		}
		if err != nil {
			return l.request.failed(err)
		}
	}
	if err := inNetwork(pod, func() error { return addRules(sharedRules()) }); err != nil {
		return fmt.Errorf("add the pod's routing rules: %w", err)
	}

	errs := make([]error, len(p.added))
	var searches sync.WaitGroup
	for i, n := range p.added {
		searches.Go(func() {
			if err := addInterface(n, pod, deadline); err != nil {
				errs[i] = n.request.failed(err)
			}
		})
	}
	searches.Wait()
	return cmp.Or(errs...)
}

// addLink makes an ipvlan straight in the pod's namespace.
func addLink(l newLink, pod netns.NsHandle) error {
	err := netlink.LinkAdd(&netlink.IPVlan{
		Mode: netlink.IPVlanMode(l.settings.mode),
		Flag: netlink.IPVlanFlag(l.settings.flags),
		LinkAttrs: netlink.LinkAttrs{
			Name: grant.InterfaceName(l.parentIndex), Index: l.index, ParentIndex: l.parentIndex, Namespace: netlink.NsFd(pod), TxQLen: -1,
		},
	})
	if errors.Is(err, unix.EBUSY) {
		return &failure{
			cause: grant.ParentBusy,
			fact:  l.request.Parent + " has macvlan children, or is in a bond or a bridge, and so cannot have an ipvlan",
			fix:   "end the pods that have macvlans, or make their network an ipvlan",
		}
	}
	if err != nil {
		return fmt.Errorf("add an ipvlan to %s: %w", l.request.Parent, err)
	}
	return nil
}

// addInterface gives a link of the pod an address that has a GID.
func addInterface(n newInterface, pod netns.NsHandle, deadline time.Time) error {
	prober, err := newProber(n.parentIndex) // in the host's namespace
	if err != nil {
		return fmt.Errorf("prepare to probe on %s: %w", n.request.Parent, err)
	}
	defer prober.close()
	tables := gidTables{ports: n.request.ports(), root: "/"}

	err = inNetwork(pod, func() error {
		l, err := setUp(n.name())
		if err != nil {
			return err
		}
		with := func(address netip.Addr) podInterface {
			i := n.podInterface
			i.address = address
			return i
		}
		return addressSearch{
			block:   n.block,
			former:  n.former,
			ownerOf: prober.ownerOf,
			inUse:   tables.addresses,
			add:     func(address netip.Addr) error { return addAddress(l, with(address)) },
			remove:  func(address netip.Addr) error { return netlink.AddrDel(l, addressOf(with(address))) },
			hasGID:  func(address netip.Addr, entries int) bool { return tables.has(address, n.name(), entries) },
		}.run(deadline)
	})
	if errors.Is(err, errNoGID) {
		return tables.explainNoGID(hostAddresses())
	}
	return err
}

// sysctls are those of a pod's link. They let several rails share a subnet.
// Without IPv6, the link takes half as much of the GID table.
var sysctls = map[string]string{
	"ipv6/conf/%s/disable_ipv6": "1",
	"ipv4/conf/%s/arp_ignore":   "1",
	"ipv4/conf/%s/arp_announce": "2",
	"ipv4/conf/%s/rp_filter":    "2",
	"ipv4/conf/%s/accept_local": "1",
}

// setUp must run in the pod's namespace, as must all functions below.
func setUp(name string) (netlink.Link, error) {
	l, err := netlink.LinkByName(name)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", name, err)
	}
	for setting, value := range sysctls {
		err := os.WriteFile("/proc/sys/net/"+fmt.Sprintf(setting, name), []byte(value), 0o644)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may lack IPv6
			return nil, err
		}
	}
	if err := netlink.LinkSetUp(l); err != nil {
		return nil, fmt.Errorf("set %s up: %w", name, err)
	}
	return l, nil
}

// addressOf asks for no route, since the kernel would put that into the main table.
func addressOf(i podInterface) *netlink.Addr {
	prefix := netip.PrefixFrom(i.address, i.network.Pod.Bits())
	return &netlink.Addr{IPNet: ipNet(prefix), Label: i.label(), Flags: unix.IFA_F_NOPREFIXROUTE}
}

// addAddress adds an address with its rules and routes. It returns errTaken if another ipvlan of the parent has that address.
func addAddress(l netlink.Link, i podInterface) error {
	err := netlink.AddrAdd(l, addressOf(i))
	if errors.Is(err, unix.EADDRINUSE) {
		return errTaken
	}
	if err != nil {
		return fmt.Errorf("add the address %s: %w", i.address, err)
	}
	return route(l, i)
}

// route adds those rules and routes of an interface that the pod lacks.
func route(l netlink.Link, i podInterface) error {
	if err := addRules(i.rules()); err != nil {
		return fmt.Errorf("add its routing rules: %w", err)
	}
	for _, subnet := range i.subnets() {
		err := netlink.RouteReplace(&netlink.Route{
			Dst: ipNet(subnet), Table: i.table(), LinkIndex: l.Attrs().Index, Scope: netlink.SCOPE_LINK, Src: i.address.AsSlice(),
		})
		if err != nil {
			return fmt.Errorf("add its route to %s: %w", subnet, err)
		}
	}
	return nil
}

// mend gives the interfaces that the pod already had what they lack.
func mend(p plan) {
	if p.needsSharedRules() && addRules(sharedRules()) != nil {
		return // without them, an interface's rules would take traffic from the cluster's network
	}
	for _, i := range p.kept {
		l, err := setUp(i.name())
		if err != nil {
			continue
		}
		_ = route(l, i)
		if !i.inMainTable { // during a rollback, the release 3488db8 may have added this route to the main table
			_ = netlink.RouteDel(&netlink.Route{Dst: ipNet(i.network.Host), LinkIndex: l.Attrs().Index, Scope: netlink.SCOPE_LINK})
		}
	}
}

// undo removes what a plan has added. It keeps the stale rules from before, since the next try follows them.
func undo(p plan, before podNetwork) {
	for _, l := range p.links {
		if made, err := netlink.LinkByName(grant.InterfaceName(l.parentIndex)); err == nil {
			_ = netlink.LinkDel(made)
		}
	}
	removeStaleRules(before.rules)
}

func removeStaleRules(except []rule) {
	now, _ := observePod() // what cannot be read has no rules
	for _, r := range now.staleRules() {
		if !slices.Contains(except, r) {
			_ = deleteRule(r)
		}
	}
}
