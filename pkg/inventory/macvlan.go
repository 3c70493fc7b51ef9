package inventory

import (
	"net"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// mayHaveMacvlans reports whether there is a sign of a macvlan on the netdev n. netdevs are those of all devices.
//
// A macvlan in a pod cannot be listed without NET_ADMIN. But each macvlan adds its hardware address
// to the unicast filter of its parent, and that filter can be read. The VLANs above n add their
// addresses too, and those of their own macvlans, so these addresses do not count.
// It is no proof, since a pod with NET_RAW can add an address too.
func mayHaveMacvlans(n rdma.Netdev, netdevs []rdma.Netdev) bool {
	unexplained := without(unicastFilter(n.Index), n.Address)
	for _, other := range netdevs {
		if len(unexplained) == 0 {
			return false
		}
		if other.Role != rdma.Upper {
			continue
		}
		if link, err := liveLink(other, nil); err == nil && isVLANOn(link, n.Index) {
			unexplained = without(unexplained, other.Address)
			unexplained = without(unexplained, unicastFilter(other.Index)...)
		}
	}
	return len(unexplained) > 0
}

func isVLANOn(link netlink.Link, parentIndex int) bool {
	vlan, isVLAN := link.(*netlink.Vlan)
	return isVLAN && vlan.ParentIndex == parentIndex
}

func without(addresses []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return slices.Contains(unwanted, a) })
}

// unicastFilter returns the unicast hardware addresses for which a link accepts frames.
// "bridge fdb show dev LINK" shows them with the flag self.
func unicastFilter(index int) []string {
	header := nl.NewIfInfomsg(unix.AF_BRIDGE)
	header.Index = int32(index)
	request := nl.NewNetlinkRequest(unix.RTM_GETNEIGH, unix.NLM_F_DUMP)
	request.AddData(header)
	// After an error there are no answers. The hook still reports a macvlan when it sets up a pod.
	answers, _ := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNEIGH)

	var addresses []string
	for _, answer := range answers {
		entry, err := netlink.NeighDeserialize(answer)
		if err != nil {
			continue
		}
		isLinksOwn := entry.LinkIndex == index && entry.Flags&netlink.NTF_SELF != 0
		if isLinksOwn && isUnicast(entry.HardwareAddr) {
			addresses = append(addresses, entry.HardwareAddr.String())
		}
	}
	return addresses
}

func isUnicast(address net.HardwareAddr) bool {
	const multicastBit = 1
	return len(address) > 0 && address[0]&multicastBit == 0
}
