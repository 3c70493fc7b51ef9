package inventory

import (
	"testing"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestAMacvlanShowsInItsParentsUnicastFilter(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		parent := rig.AddRaisedLink(t, rig.Veth("eth0"))
		other := rig.AddRaisedLink(t, rig.Veth("eth1"))
		netdevs := []rdma.Netdev{netdevOf(parent, rdma.Own), netdevOf(other, rdma.Own)}
		expectEqual(t, "before there is a macvlan", mayHaveMacvlans(netdevs[0], nil), false)

		child := rig.AddRaisedLink(t, macvlan("child", parent))
		netdevs = append(netdevs, netdevOf(child, rdma.Upper))
		expectEqual(t, "the parent", mayHaveMacvlans(netdevs[0], netdevs), true)
		expectEqual(t, "another link", mayHaveMacvlans(netdevs[1], netdevs), false)
	})
}

func TestOnlyAVLANOfTheSameParentExplainsAnAddress(t *testing.T) {
	const parent = 7
	for _, c := range []struct {
		name string
		link netlink.Link
		want bool
	}{
		{name: "its VLAN", link: &netlink.Vlan{LinkAttrs: netlink.LinkAttrs{ParentIndex: parent}}, want: true},
		{name: "another link's VLAN", link: &netlink.Vlan{LinkAttrs: netlink.LinkAttrs{ParentIndex: 8}}},
		{name: "its macvlan", link: &netlink.Macvlan{LinkAttrs: netlink.LinkAttrs{ParentIndex: parent}}},
		{name: "a link that is gone", link: nil},
	} {
		expectEqual(t, c.name, isVLANOn(c.link, parent), c.want)
	}
}
