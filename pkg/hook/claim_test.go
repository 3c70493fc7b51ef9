package hook

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// addMachine moves the other end of a veth into a namespace of its own, and gives it addresses there.
// It returns that namespace, and the end's hardware address.
func addMachine(t *testing.T, veth string, addresses ...string) (netns.NsHandle, net.HardwareAddr) {
	t.Helper()
	own, err := netns.Get()
	rig.Must(t, err)
	var machine netns.NsHandle
	rig.Must(t, inNetwork(own, func() (err error) { machine, err = netns.New(); return err }))
	end, err := netlink.LinkByName(veth + "-peer")
	rig.Must(t, err)
	rig.Must(t, netlink.LinkSetNsFd(end, int(machine)))
	rig.Must(t, inNetwork(machine, func() error {
		errs := []error{netlink.LinkSetUp(end)}
		for _, a := range addresses {
			errs = append(errs, netlink.AddrAdd(end, &netlink.Addr{IPNet: ipNet(prefix(a)), Flags: unix.IFA_F_NODAD}))
		}
		return errors.Join(errs...)
	}))
	rig.Eventually(t, func() error { // a new veth drops frames until the kernel has noticed its carrier
		l, err := netlink.LinkByName(veth)
		if err == nil && l.Attrs().OperState != netlink.OperUp {
			err = errors.New(veth + " is not up")
		}
		return errors.Join(err, inNetwork(machine, func() error {
			if l, err := netlink.LinkByIndex(end.Attrs().Index); err != nil || l.Attrs().OperState != netlink.OperUp {
				return errors.New("its other end is not up")
			}
			return nil
		}))
	})
	return machine, end.Attrs().HardwareAddr
}

// claimantFor has one link for both the parent and the pod.
func claimantFor(t *testing.T, i podInterface) claimant {
	t.Helper()
	l, err := setUp(i.name(), withIPv6)
	rig.Must(t, err)
	socket, err := openARP(l.Attrs().Index)
	rig.Must(t, err)
	t.Cleanup(socket.close)
	return claimant{newInterface: newInterface{podInterface: i}, link: l, onParent: socket}
}

func TestTheProbeFindsAnotherMachine(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		addVeth(t, "rdmapod4")
		_, machine := addMachine(t, "rdmapod4", "10.20.7.9/16", "172.17.1.20/27", "10.64.3.9/16")
		ownerOf := func(i podInterface, a netip.Addr) net.HardwareAddr {
			owner, err := claimantFor(t, i).ownerOf(a)
			rig.Must(t, err)
			return owner
		}
		expect(t, "the owner in a block", ownerOf(closedInterface, closedInterface.address), machine)
		expect(t, "the owner in a range", ownerOf(rangedInterface, rangedInterface.address), machine)
		expect(t, "the owner of a free address", ownerOf(closedInterface, address("10.20.7.8")), nil)
		expect(t, "the owner in a routed block, for which there is no probe", ownerOf(routedInterface, routedInterface.address), nil)

		c := claimantFor(t, closedInterface)
		rig.Must(t, netlink.LinkSetDown(c.link))
		owner, err := c.ownerOf(closedInterface.address)
		rig.Must(t, err)
		expect(t, "the owner while the link is down", owner, nil)
	})
}

func TestAnAddressThatAnotherNodeHasTakenMeanwhileIsGivenUp(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		addVeth(t, "rdmapod4")
		machine, _ := addMachine(t, "rdmapod4", "172.17.1.20/27", "fd02:1::9/64")
		narrowed := ipv6Interface
		narrowed.network.Range = prefix("::/120")
		for _, i := range []podInterface{rangedInterface, narrowed} {
			// The machine remembers that the next address was on a third node.
			free, stale := i.address.Next(), net.HardwareAddr{2, 0, 0, 0, 0, 3}
			rig.Must(t, inNetwork(machine, func() error {
				end, err := netlink.LinkByName("rdmapod4-peer")
				if err != nil {
					return err
				}
				return netlink.NeighAdd(&netlink.Neigh{LinkIndex: end.Attrs().Index, IP: free.AsSlice(), HardwareAddr: stale, State: netlink.NUD_STALE})
			}))

			c := claimantFor(t, i)
			expect(t, i.address.String()+" is a duplicate", errors.Is(c.add(i.address), errDuplicate), true)
			rig.Must(t, c.add(free))
			pod, err := observePod()
			rig.Must(t, err)
			existing, _ := pod.existing(4, i.network)
			expect(t, "the address", existing.address, free)
			expect(t, "the duplicate has rules", pod.hasRule(fromAddress, i.address), false)
			rig.Eventually(t, func() error {
				return inNetwork(machine, func() error {
					if known := neighbourOf(free); known.HardwareAddr.String() != c.link.Attrs().HardwareAddr.String() {
						return errors.New("the machine still has " + known.String())
					}
					return nil
				})
			})
		}
	})
}

// neighbourOf returns zero if the thread's namespace has none.
func neighbourOf(a netip.Addr) *netlink.Neigh {
	all, _ := netlink.NeighList(0, netlink.FAMILY_ALL)
	for _, n := range all {
		if n.IP.Equal(a.AsSlice()) {
			return &n
		}
	}
	return &netlink.Neigh{}
}

func TestOnlyAStrictRouterBecomesAPermanentNeighbour(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		// The pod's link stands in for the parent too, so it gets the index that is in its name.
		i := routedInterface
		i.parentIndex = 40
		rig.AddRaisedLink(t, &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: i.name(), Index: i.parentIndex}, PeerName: i.name() + "-peer"})
		router, hardware := addMachine(t, i.name(), "10.8.0.2/31")
		own, err := netns.Get()
		rig.Must(t, err)
		meet := func(arpIgnore string) *netlink.Neigh {
			rig.Must(t, inNetwork(router, func() error {
				_ = netlink.RouteAdd(&netlink.Route{Dst: ipNet(routed.Pod), Gw: i.parentAddress.AsSlice()})
				return os.WriteFile("/proc/sys/net/ipv4/conf/all/arp_ignore", []byte(arpIgnore), 0o644)
			}))
			rig.Must(t, resolveGateway(i, own))
			return neighbourOf(i.gateway)
		}
		const lenient, strict, silent = "0", "2", "8"
		other := &netlink.Neigh{LinkIndex: i.parentIndex, IP: net.IPv4(10, 8, 0, 9), HardwareAddr: hardware, State: netlink.NUD_STALE}
		rig.Must(t, netlink.NeighSet(other))
		expect(t, "with a router that is away", meet(silent).HardwareAddr, nil)
		pinned := meet(strict)
		expect(t, "with a strict router", pinned.HardwareAddr, hardware)
		expect(t, "its state", pinned.State, netlink.NUD_PERMANENT)
		expect(t, "once the router answers the pod, it is permanent", meet(lenient).State == netlink.NUD_PERMANENT, false)

		madeUp := net.HardwareAddr{2, 0, 0, 0, 0, 3}
		rig.Must(t, netlink.NeighSet(&netlink.Neigh{LinkIndex: i.parentIndex, IP: i.gateway.AsSlice(), HardwareAddr: madeUp, State: netlink.NUD_STALE}))
		pinned = meet(silent)
		expect(t, "with a neighbour that a routing daemon has written", pinned.HardwareAddr, madeUp)
		expect(t, "its state", pinned.State, netlink.NUD_PERMANENT)
	})
}
