package hook

// This file carries a plan out.

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// apply makes the new interfaces of a plan. If one fails, it removes all new links. before is the pod's network as the plan has seen it.
func apply(p plan, pod netns.NsHandle, before podNetwork, deadline time.Time) error {
	err := addInterfaces(p, pod, deadline)
	// What cannot be mended or removed here does not stop the container. It goes with the pod.
	if err != nil {
		_ = inNetwork(pod, func() error {
			undo(p, before)
			return nil
		})
		return err
	}
	_ = inNetwork(pod, func() error {
		mend(p)
		removeStaleRules(nil)
		return nil
	})
	var gateways sync.WaitGroup
	for _, i := range p.kept {
		gateways.Go(func() { _ = resolveGateway(i, pod) })
	}
	gateways.Wait()
	return nil
}

// addInterfaces makes the links, and then finds the addresses of all links in parallel.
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
	if err := inNetwork(pod, func() error { return addRules(p.sharedRules()) }); err != nil {
		return fmt.Errorf("add the pod's routing rules: %w", err)
	}

	lists := p.addedByLink()
	errs := make([]error, len(lists))
	var searches sync.WaitGroup
	for i, ofLink := range lists {
		searches.Go(func() {
			for _, n := range ofLink {
				if err := addInterface(n, p.ipv6On(n.parentIndex), pod, deadline); err != nil {
					errs[i] = n.request.failed(err)
					return
				}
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
			fix:   "delete the pods that have macvlans, or change their network to ipvlan",
		}
	}
	if err != nil {
		return fmt.Errorf("add an ipvlan to %s: %w", l.request.Parent, err)
	}
	return nil
}

// addInterface gives a link of the pod an address that has a GID.
func addInterface(n newInterface, ipv6 ipv6Use, pod netns.NsHandle, deadline time.Time) error {
	onParent, err := openARP(n.parentIndex) // in the host's namespace, since an ipvlan never hears the answer to a probe
	if err != nil {
		return fmt.Errorf("prepare to probe on %s: %w", n.request.Parent, err)
	}
	defer onParent.close()
	tables := gidTables{ports: n.request.ports(), root: "/"}

	var address netip.Addr
	err = inNetwork(pod, func() error {
		l, err := setUp(n.name(), ipv6)
		if err != nil {
			return err
		}
		c := claimant{newInterface: n, link: l, onParent: onParent}
		address, err = addressSearch{
			block:      n.block,
			mayCollide: n.mayCollide(),
			reserved:   n.reserved,
			former:     n.former,
			ownerOf:    c.ownerOf,
			inUse:      tables.addresses,
			add:        c.add,
			remove:     c.remove,
			hasGID:     func(address netip.Addr, entries int) bool { return tables.has(address, n.name(), entries) },
		}.run(deadline)
		return err
	})
	if errors.Is(err, errNoGID) {
		ofHost, _ := inventory.ListAddresses() // an address that is missing only spares the host the blame
		return tables.explainNoGID(addressesIn(ofHost))
	}
	if err != nil {
		return err
	}
	return resolveGateway(n.with(address), pod)
}

// mend gives the interfaces that the pod already had what they lack. It must run in the pod's namespace, as must all functions below.
func mend(p plan) {
	if addRules(p.sharedRules()) != nil {
		return // without them, an interface's rules would take traffic from the cluster's network
	}
	for _, i := range p.kept {
		l, err := setUp(i.name(), p.ipv6On(i.parentIndex))
		if err != nil {
			continue
		}
		_ = route(l, i)
		if i.network.Shape() == rdma.ShapeL2 && !i.inMainTable { // during a rollback, the release 3488db8 may have added this route to the main table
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
