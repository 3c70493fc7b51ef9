package inventory

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// PermanentAddresses returns the primary IPv4 addresses that have no lease, by interface index.
func PermanentAddresses() map[int][]netip.Prefix {
	list, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	for tries := 5; tries > 0 && errors.Is(err, netlink.ErrDumpInterrupted); tries-- {
		list, err = netlink.AddrList(nil, netlink.FAMILY_V4)
	}
	addresses := map[int][]netip.Prefix{}
	for _, a := range list {
		if address, err := netip.ParsePrefix(a.IPNet.String()); err == nil && a.Flags&(unix.IFA_F_PERMANENT|unix.IFA_F_SECONDARY) == unix.IFA_F_PERMANENT {
			addresses[a.LinkIndex] = append(addresses[a.LinkIndex], address)
		}
	}
	return addresses
}

// hasMacvlans goes by the hardware addresses that a link takes frames for, since children in pods cannot be
// listed without NET_ADMIN. Each macvlan adds its own there. So do the VLANs above the link, and their macvlans.
func hasMacvlans(n rdma.Netdev, netdevs []rdma.Netdev) bool {
	foreign := slices.DeleteFunc(unicastFilter(n.Index), func(address string) bool { return address == n.Address })
	for _, upper := range netdevs {
		if len(foreign) == 0 || upper.Role != rdma.Upper {
			continue
		}
		if vlan, ok := liveLink(upper, nil).(*netlink.Vlan); ok && vlan.ParentIndex == n.Index {
			above := append(unicastFilter(upper.Index), upper.Address)
			foreign = slices.DeleteFunc(foreign, func(address string) bool { return slices.Contains(above, address) })
		}
	}
	return len(foreign) > 0
}

// unicastFilter is "bridge fdb show dev", for the link's own entries.
func unicastFilter(index int) (addresses []string) {
	request, header := nl.NewNetlinkRequest(unix.RTM_GETNEIGH, unix.NLM_F_DUMP), nl.NewIfInfomsg(unix.AF_BRIDGE)
	header.Index = int32(index)
	request.AddData(header)
	answers, _ := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNEIGH) // without an answer, the hook still tells
	for _, answer := range answers {
		entry, err := netlink.NeighDeserialize(answer)
		if err == nil && entry.LinkIndex == index && entry.Flags&netlink.NTF_SELF != 0 && isUnicast(entry.HardwareAddr) {
			addresses = append(addresses, entry.HardwareAddr.String())
		}
	}
	return addresses
}

func isUnicast(address net.HardwareAddr) bool { return len(address) > 0 && address[0]&1 == 0 }

// followAddresses signals a change of the IPv4 addresses of a device's link, until ctx ends.
func (w *Watcher) followAddresses(ctx context.Context, tried func()) {
	defer tried()
	for wait := time.Duration(0); wake.Sleep(ctx, wait); wait = resubscribeDelay {
		subscription, unsubscribe := context.WithCancel(ctx)
		updates := make(chan netlink.AddrUpdate)
		err := netlink.AddrSubscribe(updates, subscription.Done())
		if tried(); err == nil { // followLinks logs that netlink does not work
			for update := range updates {
				if links := w.links.Load(); update.LinkAddress.IP.To4() != nil && (links == nil || links.indexes[update.LinkIndex]) {
					w.events.Notify()
				}
			}
			w.events.Notify() // events may have been lost
		}
		unsubscribe()
	}
}
