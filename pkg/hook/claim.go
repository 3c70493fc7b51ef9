package hook

// This file takes one address for a new interface, unless another machine has it.
//
// For IPv4 the hook probes with ARP. For IPv6 the kernel does the same, with its duplicate address detection.

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// An IPv4 address of a block counts as free after blockProbes. One that other nodes give out too gets carefulProbes, twice.
	blockProbes, carefulProbes = 2, 5
	// detectionTime is how long the kernel may need for its probe. On a link with a carrier it needs a second.
	detectionTime, detectionPollInterval = 5 * time.Second, 20 * time.Millisecond
)

// A claimant has the functions of an [addressSearch] that reach the kernel and the wire. They must run in the pod's namespace.
type claimant struct {
	newInterface
	link     netlink.Link
	onParent *arpSocket
}

// ownerOf returns the hardware address of another machine that has an IPv4 address, or nil.
func (c claimant) ownerOf(address netip.Addr) (net.HardwareAddr, error) {
	switch {
	case c.network.Shape() == rdma.ShapeL2:
		return c.onParent.ask(netip.IPv4Unspecified(), address, blockProbes)
	case c.mayCollide() && address.Is4():
		return c.onParent.ask(netip.IPv4Unspecified(), address, carefulProbes)
	}
	return nil, nil // no other machine on the link has an address of a routed block
}

// add adds an address with its rules and routes. It returns errTaken or errDuplicate if the address is not free.
func (c claimant) add(address netip.Addr) error {
	err := netlink.AddrAdd(c.link, c.addressOf(address))
	if errors.Is(err, unix.EADDRINUSE) {
		return errTaken
	}
	if err != nil {
		return fmt.Errorf("add the address %s: %w", address, err)
	}
	if c.mayCollide() {
		if err := c.confirm(address); err != nil {
			_ = c.remove(address) // if that fails, the address still has no route
			return err
		}
	}
	return route(c.link, c.with(address))
}

func (c claimant) remove(address netip.Addr) error {
	return netlink.AddrDel(c.link, c.addressOf(address))
}

// addressOf asks for no route, since the kernel would put that into the main table.
func (c claimant) addressOf(address netip.Addr) *netlink.Addr {
	a := &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(address, c.subnet().Bits())), Label: c.label(), Flags: unix.IFA_F_NOPREFIXROUTE}
	if address.Is6() && !c.mayCollide() {
		a.Flags |= unix.IFA_F_NODAD
	}
	return a
}

// confirm returns errDuplicate if another machine has an address that the link has just got.
//
// Two nodes can find the same address free at the same moment. Each answers for it from
// the time when it has added it. So the one that adds it later hears of the other here.
func (c claimant) confirm(address netip.Addr) error {
	if address.Is6() {
		return c.awaitDetection(address)
	}
	owner, err := c.ownerOf(address)
	if err != nil {
		return fmt.Errorf("probe for %s: %w", address, err)
	}
	if owner != nil {
		return errDuplicate
	}

	// The address may have been on another node a moment ago, and a switch can remember that for hours.
	own, err := openARP(c.link.Attrs().Index)
	if err != nil {
		return fmt.Errorf("announce %s: %w", address, err)
	}
	defer own.close()
	return own.request(address, address)
}

// awaitDetection waits for the result of the kernel's probe for an IPv6 address.
func (c claimant) awaitDetection(address netip.Addr) error {
	for end := time.Now().Add(detectionTime); time.Now().Before(end); time.Sleep(detectionPollInterval) {
		list, err := netlink.AddrList(c.link, netlink.FAMILY_V6)
		if ignoreInterruption(err) != nil {
			return fmt.Errorf("read the address %s: %w", address, err)
		}
		i := slices.IndexFunc(list, func(a netlink.Addr) bool { return prefixOf(a.IPNet).Addr() == address })
		switch {
		case i < 0:
		case list[i].Flags&unix.IFA_F_DADFAILED != 0:
			return errDuplicate
		case list[i].Flags&unix.IFA_F_TENTATIVE == 0:
			return nil
		}
	}
	return noCarrier(c.request.Parent) // the kernel probes only on a link that is up
}
