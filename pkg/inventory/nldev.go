package inventory

import (
	"encoding/binary"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// These are from the kernel's rdma_netlink.h. The netlink library does not have them.
const (
	commandPortGet = 5
	attrParentName = 100
)

// exclusiveMode is false on a kernel that cannot tell: those only share.
func exclusiveMode() bool {
	mode, err := netlink.RdmaSystemGetNetnsMode()
	return err == nil && mode == "exclusive"
}

// attributes are those of one RDMA netlink message, by type.
type attributes map[uint16]syscall.NetlinkRouteAttr

func (a attributes) text(kind uint16) string { return unix.ByteSliceToString(a[kind].Value) }

// dump asks RDMA netlink for a list. A kernel that cannot answer gives an empty one.
func dump(command int, filter ...*nl.RtAttr) []attributes {
	request := nl.NewNetlinkRequest(nl.RDMA_NL_NLDEV<<nl.RDMA_NL_GET_CLIENT_SHIFT|command, unix.NLM_F_ACK|unix.NLM_F_DUMP)
	for _, attribute := range filter {
		request.AddData(attribute)
	}
	messages, _ := request.Execute(unix.NETLINK_RDMA, 0)
	var list []attributes
	for _, message := range messages {
		if a, err := nl.ParseRouteAttrAsMap(message); err == nil {
			list = append(list, a)
		}
	}
	return list
}

// subDeviceParents returns the parent of each sub-device. SMI is the only type that the kernel has.
func subDeviceParents() map[string]string {
	parents := map[string]string{}
	for _, device := range dump(nl.RDMA_NLDEV_CMD_GET) {
		parents[device.text(nl.RDMA_NLDEV_ATTR_DEV_NAME)] = device.text(attrParentName)
	}
	return parents
}

// portNetdevs returns the netdev of each port that has one in our network
// namespace. The kernel queries each port for this, so it can block.
func (t tree) portNetdevs(name string) map[int]string {
	if t.recorded != nil {
		return t.recorded.PortNetdevs[name]
	}
	netdevs := map[int]string{}
	for _, device := range dump(nl.RDMA_NLDEV_CMD_GET) {
		if device.text(nl.RDMA_NLDEV_ATTR_DEV_NAME) != name {
			continue
		}
		for _, port := range dump(commandPortGet, nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_INDEX, device[nl.RDMA_NLDEV_ATTR_DEV_INDEX].Value)) {
			number, netdev := port[nl.RDMA_NLDEV_ATTR_PORT_INDEX].Value, port.text(nl.RDMA_NLDEV_ATTR_NDEV_NAME)
			if len(number) == 4 && netdev != "" {
				netdevs[int(binary.NativeEndian.Uint32(number))] = netdev
			}
		}
	}
	return netdevs
}
