package inventory

import (
	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func macvlan(name string, parent netlink.Link) netlink.Link {
	return &netlink.Macvlan{LinkAttrs: netlink.LinkAttrs{Name: name, ParentIndex: parent.Attrs().Index}}
}

// netdevOf returns what sysfs would tell about a link.
func netdevOf(link netlink.Link, role rdma.Role) rdma.Netdev {
	attrs := link.Attrs()
	return rdma.Netdev{
		Name: attrs.Name, Index: attrs.Index, Address: attrs.HardwareAddr.String(), Role: role, LinkLayer: rdma.Ethernet,
	}
}
