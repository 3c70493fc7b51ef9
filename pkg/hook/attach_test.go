package hook

import (
	"testing"

	"github.com/vishvananda/netlink"
)

func TestTheKernelIsToldThatAGatewayIsOnTheLinkUnlessItKnows(t *testing.T) {
	for gateway, want := range map[string]bool{"fe80::1": false, "fd02:1::1": false, "fd02:9::1": true, "169.254.0.1": true} {
		i := ipv6Interface
		if address(gateway).Is4() {
			i = routedInterface
		}
		i.gateway = address(gateway)
		expect(t, gateway, defaultRouteOf(&netlink.Veth{}, i).Flags&int(netlink.FLAG_ONLINK) != 0, want)
	}
}
