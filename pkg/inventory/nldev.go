package inventory

import (
	"encoding/binary"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// This file asks RDMA netlink, which the kernel calls nldev.

// These are from the kernel's rdma_netlink.h. The netlink library does not have them.
const (
	commandPortGet = 5
	attrParentName = 100
)

// exclusiveMode reports whether each RDMA device belongs to one network namespace.
// A kernel that is too old to answer has only the shared mode.
func exclusiveMode() bool {
	mode, _ := netlink.RdmaSystemGetNetnsMode() // after an error the mode is empty
	return mode == "exclusive"
}

// attributes are those of one RDMA netlink message, by type.
type attributes map[uint16]syscall.NetlinkRouteAttr

func (a attributes) text(kind uint16) string { return unix.ByteSliceToString(a[kind].Value) }

// A dumpFunc asks RDMA netlink for a list, and returns its messages. Outside tests it is [dumpRDMA].
type dumpFunc func(command int, filter ...*nl.RtAttr) [][]byte

// dumpRDMA asks the kernel. A kernel that cannot answer gives an empty list.
func dumpRDMA(command int, filter ...*nl.RtAttr) [][]byte {
	messageType := nl.RDMA_NL_NLDEV<<nl.RDMA_NL_GET_CLIENT_SHIFT | command
	request := nl.NewNetlinkRequest(messageType, unix.NLM_F_ACK|unix.NLM_F_DUMP)
	for _, attribute := range filter {
		request.AddData(attribute)
	}
	messages, _ := request.Execute(unix.NETLINK_RDMA, 0)
	return messages
}

// parseMessages returns the attributes of each message that can be parsed.
func parseMessages(messages [][]byte) []attributes {
	var list []attributes
	for _, message := range messages {
		if a, err := nl.ParseRouteAttrAsMap(message); err == nil {
			list = append(list, a)
		}
	}
	return list
}

// subDeviceParents returns the parent of each device, which is "" unless the device
// is a sub-device. SMI is the only type of sub-device that the kernel has.
func subDeviceParents(dump dumpFunc) map[string]string {
	parents := map[string]string{}
	for _, device := range parseMessages(dump(nl.RDMA_NLDEV_CMD_GET)) {
		parents[device.text(nl.RDMA_NLDEV_ATTR_DEV_NAME)] = device.text(attrParentName)
	}
	return parents
}

// portNetdevs returns, by port number, the netdev of each port of a device that has one in
// our network namespace. The kernel queries each port for this, so it can block.
func (t tree) portNetdevs(name string) map[int]string {
	if t.recorded != nil {
		return t.recorded.PortNetdevs[name]
	}
	return livePortNetdevs(dumpRDMA, name)
}

func livePortNetdevs(dump dumpFunc, name string) map[int]string {
	netdevs := map[int]string{}
	for _, device := range parseMessages(dump(nl.RDMA_NLDEV_CMD_GET)) {
		if device.text(nl.RDMA_NLDEV_ATTR_DEV_NAME) != name {
			continue
		}
		ofThisDevice := nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_INDEX, device[nl.RDMA_NLDEV_ATTR_DEV_INDEX].Value)
		for _, port := range parseMessages(dump(commandPortGet, ofThisDevice)) {
			number := port[nl.RDMA_NLDEV_ATTR_PORT_INDEX].Value
			netdev := port.text(nl.RDMA_NLDEV_ATTR_NDEV_NAME)
			if len(number) == 4 && netdev != "" {
				netdevs[int(binary.NativeEndian.Uint32(number))] = netdev
			}
		}
	}
	return netdevs
}
