package hook

// This file lets a pod reach a strict router, which ignores ARP from an address outside the link's own subnet.

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// A switch answers ARP with its CPU, which can be slow. So the last try is a patient one.
const triesFromPod, triesFromHost = 3, 12

// resolveGateway makes sure that a pod can find its gateway's hardware address. It must run in the host's namespace.
//
// If the gateway does not answer the pod, the pod gets the answer that the host gets, as a permanent
// neighbour. That is only the second choice, since such an entry stays when the router is replaced.
func resolveGateway(i podInterface, pod netns.NsHandle) error {
	if !i.isOutsideGatewaySubnet() {
		return nil
	}
	neighbour := &netlink.Neigh{IP: i.gateway.AsSlice(), State: netlink.NUD_PERMANENT}
	answersPod := false
	err := inNetwork(pod, func() error {
		l, err := netlink.LinkByName(i.name())
		if err != nil {
			return err
		}
		neighbour.LinkIndex = l.Attrs().Index
		answer, err := askOn(neighbour.LinkIndex, i.address, i.gateway, triesFromPod)
		answersPod = answer != nil
		if answersPod {
			_ = netlink.NeighDel(neighbour) // there is one only if an earlier router was strict
		}
		return err
	})
	if err == nil && !answersPod {
		neighbour.HardwareAddr, err = gatewayOfHost(i)
	}
	if err == nil && neighbour.HardwareAddr != nil {
		err = inNetwork(pod, func() error { return netlink.NeighSet(neighbour) })
	}
	if err != nil {
		return fmt.Errorf("find the gateway %s: %w", i.gateway, err)
	}
	return nil
}

// gatewayOfHost returns the hardware address that the parent has for the gateway, or nil if the gateway is away.
func gatewayOfHost(i podInterface) (net.HardwareAddr, error) {
	answer, err := askOn(i.parentIndex, i.parentAddress, i.gateway, triesFromHost)
	if answer != nil || err != nil {
		return answer, err
	}
	// A routing daemon can make up the gateway's address, and write its neighbour itself.
	neighbours, err := netlink.NeighList(i.parentIndex, netlink.FAMILY_V4)
	for _, n := range neighbours {
		if n.IP.Equal(i.gateway.AsSlice()) && len(n.HardwareAddr) > 0 {
			return n.HardwareAddr, nil
		}
	}
	return nil, ignoreInterruption(err)
}

// askOn is [arpSocket.ask] on a link of the thread's namespace.
func askOn(linkIndex int, from, target netip.Addr, tries int) (net.HardwareAddr, error) {
	socket, err := openARP(linkIndex)
	if err != nil {
		return nil, err
	}
	defer socket.close()
	return socket.ask(from, target, tries)
}
