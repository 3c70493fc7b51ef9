package hook

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"runtime"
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

const (
	// The search for an address, and the wait for its GID, end well within the timeout in the CDI spec.
	searchTime, gidTime = 12 * time.Second, 8 * time.Second
	// Each interface has a routing table. Its number is this, and the parent's index.
	firstTable = 1_000_000
	// rulePriority is just before that of the main table.
	rulePriority = 32000
)

// A rail is one interface in the making.
type rail struct {
	grant.Interface
	parent netlink.Link
	block  netip.Prefix
	// isUplink tells that the parent has the node's default route.
	isUplink bool
	// name follows from the parent, so that each run for a pod finds the same interface.
	// No link of the host may have it, since the kernel checks it there too.
	name string
	// undo runs in the pod's namespace, if any rail fails.
	undo []func() error
}

// connect gives the pod all of its interfaces, or none.
func connect(pid int, wanted []grant.Interface) error {
	if len(wanted) == 0 {
		return nil
	}
	pod, err := netns.GetFromPid(pid)
	if err != nil {
		return fmt.Errorf("open the pod's network: %w", err)
	}
	defer pod.Close()
	var made, ended sync.WaitGroup
	errs := make([]error, len(wanted))
	made.Add(len(wanted))
	for i, w := range wanted {
		ended.Go(func() {
			runtime.LockOSThread() // for good, since the thread moves into the pod's namespace
			r := &rail{Interface: w}
			if err := r.make(pod); err != nil {
				errs[i] = fmt.Errorf("no interface on %s: %w", cmp.Or(r.Device, r.Key), err)
			}
			made.Done()
			if made.Wait(); cmp.Or(errs...) != nil {
				for _, undo := range r.undo {
					_ = undo() // what is left goes with the pod
				}
			}
		})
	}
	ended.Wait()
	return cmp.Or(errs...)
}

func (r *rail) make(pod netns.NsHandle) error {
	if err := r.findParent(); err != nil {
		return err
	}
	prober, err := newProber(r.parent)
	if err != nil {
		return err
	}
	defer prober.close()
	siblings := r.gids()
	ways, _ := netlink.RouteGet(net.IPv4(192, 0, 2, 1)) // no network has that address, and a node may have no default route
	r.isUplink = len(ways) > 0 && ways[0].LinkIndex == r.parent.Attrs().Index
	err = netlink.LinkAdd(&netlink.IPVlan{Mode: netlink.IPVLAN_MODE_L2, LinkAttrs: netlink.LinkAttrs{
		Name: r.name, ParentIndex: r.parent.Attrs().Index, Namespace: netlink.NsFd(pod), TxQLen: -1,
	}})
	isNew := err == nil
	if errors.Is(err, unix.EBUSY) {
		return failure{macvlanParent, fmt.Errorf("%s has macvlan children, or is in a bond or a bridge, and so cannot have an ipvlan. This is a fault of the node", r.Parent)}
	} else if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("add an ipvlan to %s: does the kernel have that module? %w", r.Parent, err)
	}

	if err := netns.Set(pod); err != nil {
		return err
	}
	link, err := netlink.LinkByName(r.name)
	if err != nil {
		return err
	} else if isNew {
		r.undo = append(r.undo, func() error { return netlink.LinkDel(link) })
	}
	if err := r.setUp(link); err != nil {
		return err
	}
	address, err := r.address(link, prober, siblings)
	if err != nil {
		return err
	}
	if err := r.route(link, address, isNew); err != nil {
		return fmt.Errorf("add its routes: %w", err)
	}
	return r.awaitGID(address)
}

// findParent goes by the address that the parent has now.
func (r *rail) findParent() (err error) {
	if r.parent, err = netlink.LinkByName(r.Parent); err == nil {
		for _, address := range inventory.PermanentAddresses()[r.parent.Attrs().Index] {
			if address.Masked() == r.Host {
				r.block, r.name = r.Block(address.Addr()), grant.InterfaceName(r.parent.Attrs().Index)
				return nil
			}
		}
	}
	return failure{noParent, fmt.Errorf("the adapter is gone, or no longer has an address in %s. This is a fault of the node", r.Host)}
}

// setUp lets several rails share a subnet. Without IPv6, the link takes half as much of the GID table.
func (r *rail) setUp(link netlink.Link) error {
	for setting, value := range map[string]string{
		"ipv6/conf/%s/disable_ipv6": "1", "ipv4/conf/%s/arp_ignore": "1", "ipv4/conf/%s/arp_announce": "2",
		"ipv4/conf/%s/rp_filter": "2", "ipv4/conf/%s/accept_local": "1",
	} {
		if err := os.WriteFile("/proc/sys/net/"+fmt.Sprintf(setting, r.name), []byte(value), 0o644); err != nil && !errors.Is(err, os.ErrNotExist) { // a kernel may lack IPv6
			return err
		}
	}
	return netlink.LinkSetUp(link)
}

// address returns the one that the link has, or gives it a free one. The kernel refuses one that a sibling has.
func (r *rail) address(link netlink.Link, p *prober, siblings []inventory.GID) (netip.Addr, error) {
	for _, own := range inventory.PermanentAddresses()[link.Attrs().Index] {
		if r.Pod.Contains(own.Addr()) {
			return own.Addr(), nil
		}
	}
	// Pods that start together begin at different places.
	next, deadline, elsewhere := r.block.Addr(), time.Now().Add(searchTime), ""
	for range rand.N(r.BlockSize()) {
		next = next.Next()
	}
	for n := 0; n < r.BlockSize() && time.Now().Before(deadline); n, next = n+1, next.Next() {
		if !r.block.Contains(next) {
			next = r.block.Addr()
		}
		if slices.ContainsFunc(siblings, func(g inventory.GID) bool { return g.Address == next }) {
			continue
		}
		if owner, err := p.ownerOf(next); err != nil {
			return next, fmt.Errorf("probe for %s: %w", next, err)
		} else if owner != nil {
			elsewhere = fmt.Sprintf(", and another machine (%s) uses %s", owner, next)
			continue
		}
		if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(next, r.Pod.Bits()))}); !errors.Is(err, unix.EADDRINUSE) {
			return next, err
		}
	}
	return next, failure{noAddress, fmt.Errorf("the block %s has no free address%s. This is a fault of the node", r.block, elsewhere)}
}

// route leaves the default route alone. A packet from the address goes out on its own rail, even if others have the same subnet.
func (r *rail) route(link netlink.Link, address netip.Addr, isNew bool) error {
	table := firstTable + r.parent.Attrs().Index
	routes := []netlink.Route{{Dst: ipNet(r.Host), Table: table}, {Dst: ipNet(r.Pod), Table: table}}
	if !r.isUplink { // or the pod's answers to kubelet and to other nodes would leave the cluster's network
		routes = append(routes, netlink.Route{Dst: ipNet(r.Host)})
	}
	for _, route := range routes {
		route.LinkIndex, route.Scope, route.Src = link.Attrs().Index, netlink.SCOPE_LINK, address.AsSlice()
		if err := netlink.RouteAppend(&route); err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	rule := netlink.NewRule()
	rule.Src, rule.Table, rule.Priority = ipNet(netip.PrefixFrom(address, 32)), table, rulePriority
	if isNew {
		r.undo = append(r.undo, func() error { return netlink.RuleDel(rule) })
	}
	if err := netlink.RuleAdd(rule); !errors.Is(err, unix.EEXIST) {
		return err
	}
	return nil
}

// awaitGID reads in the pod's namespace, since MLNX_OFED shows a GID only there.
func (r *rail) awaitGID(address netip.Addr) error {
	for deadline := time.Now().Add(gidTime); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if slices.ContainsFunc(r.gids(), func(g inventory.GID) bool { return g.Address == address && g.Netdev == r.name }) {
			return nil
		}
	}
	return failure{noGID, fmt.Errorf("%s got no GID: the table of port %d is full, or the port has no RoCE. This is a fault of the node", address, r.Port)}
}

func (r *rail) gids() []inventory.GID {
	return inventory.GIDs(rdma.Device{Dir: "/sys/class/infiniband/" + r.Device}, "/", r.Port)
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), 32)}
}
