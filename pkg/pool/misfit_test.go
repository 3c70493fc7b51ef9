package pool

import (
	"fmt"
	"net/netip"
	"regexp"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAnAddressThatDoesNotFitIsNamedWithTheReason(t *testing.T) {
	leased := func(address string) change {
		return func(d *rdma.Device) { roce(d); d.Netdevs[0].Leases = []netip.Prefix{netip.MustParsePrefix(address)} }
	}
	vlan := withNetdevs(rdma.Netdev{Name: "eth0.7", Role: rdma.Upper, Addresses: []netip.Prefix{netip.MustParsePrefix("192.168.20.7/31")}})
	const tooNarrow = ", whose subnet is only a part of the hostSubnet 192.168.20.0/24: " +
		"give the link an address with /24 if the rail is one L2 network, or "
	const outside = ", which is in no hostSubnet of networks: correct the address, exclude the adapter, or "
	const routedAdvice = `write a hostSubnet that holds all such links, with "routed": true, if the switch can route a block to the host`
	for _, c := range []struct {
		changes []change
		want    string
	}{
		{changes: []change{roce}, want: "it has no IP address on eth0: give it an address in a hostSubnet of networks, or exclude it"},
		{
			changes: []change{roce, func(d *rdma.Device) { d.Netdevs[0].Role = rdma.Representor }},
			want:    "it has no interface on the host: exclude it, or run the plugin with hostNetwork",
		},
		{
			changes: []change{leased("192.168.20.7/24")},
			want: "eth0 has 192.168.20.7/24 as a lease, for example from DHCP, and a podSubnet needs a static address: " +
				"give the link a static address in 192.168.20.0/24, or use podRange in place of podSubnet",
		},
		{changes: []change{leased("172.16.0.7/24")}, want: "eth0 has 172.16.0.7/24" + outside + "write a hostSubnet that holds 172.16.0.0/24, with a podRange"},
		{changes: []change{leased("172.16.0.7/32")}, want: "eth0 has 172.16.0.7/32" + outside + "use hostNetwork in place of networks"},
		{changes: []change{addressed("172.16.0.7/8")}, want: "eth0 has 172.16.0.7/8" + outside + "write a hostSubnet that holds 172.0.0.0/8, with a podRange"},
		{changes: []change{behind("192.168.20.7/25", "192.168.20.1")}, want: "eth0 has 192.168.20.7/25" + tooNarrow + "write a hostSubnet that holds 192.168.20.0/25, with a podRange"},
		{changes: []change{addressed("169.254.0.7/24")}, want: "eth0 has 169.254.0.7/24" + outside + "use Multus in place of networks"},
		{changes: []change{addressed("fd02::7/64")}, want: "eth0 has fd02::7/64" + outside + "write a hostSubnet that holds that prefix"},
		{changes: []change{addressed("fd02::7/127")}, want: "eth0 has fd02::7/127" + outside + "use hostNetwork in place of networks"},
		{changes: []change{addressed("192.168.20.6/30")}, want: "eth0 has 192.168.20.6/30" + tooNarrow + routedAdvice},
		{changes: []change{addressed("172.16.0.7/24"), vlan}, want: "eth0.7 has 192.168.20.7/31" + tooNarrow + routedAdvice},
		{
			changes: []change{addressed("192.168.20.7/29")},
			want:    "eth0 has 192.168.20.7/29" + tooNarrow + "write the hostSubnet 192.168.20.0/29, with a podSubnet of /8 to /28",
		},
		{
			changes: []change{addressed("fd02::7/64"), leased("192.168.21.7/24")},
			want:    "eth0 has 192.168.21.7/24" + outside + "write a hostSubnet that holds 192.168.21.0/24, with a podRange",
		},
	} {
		p := settledPool(t, withNetwork, activeHost(1, c.changes...))
		expect(t, "the verdict", p.Verdicts[0].Reason, "withheld, since "+c.want)
	}
}

func TestEachAdvisedHostSubnetIsValidAndServesTheAdapter(t *testing.T) {
	advice := regexp.MustCompile(`write the hostSubnet (\S+), with a podSubnet of (?:/8 to )?/(\d+)`)
	advised := 0
	for _, address := range []string{"192.168.20.7", "172.16.0.7", "169.254.3.7", "10.20.0.7"} {
		for bits := range 33 {
			host := activeHost(1, addressed(fmt.Sprint(address, "/", bits)))
			match := advice.FindStringSubmatch(settledPool(t, withNetwork+`"rdmaHcaMax": 63`, host).Verdicts[0].Reason)
			if match == nil {
				continue
			}
			advised++
			followed := fmt.Sprintf(`"rdmaHcaMax": 63, "networks": [{"hostSubnet": %q, "podSubnet": "100.0.0.0/%s"}]`, match[1], match[2])
			expect(t, "the slots after the advice "+match[0], len(settledPool(t, followed, host).Members), 1) // it fails on a fault
		}
	}
	// 172.16.0.7 gets it from /14 to /29. 192.168.20.7 needs it only from /25 on.
	// 169.254.3.7 is link-local from /15 on, and 10.20.0.7 is in the podSubnet.
	expect(t, "how often there was advice", advised, 16+5+1)
}

func TestADeprecatedAddressIsNamedAsThat(t *testing.T) {
	host := activeHost(1, roce, func(d *rdma.Device) { d.Netdevs[0].Deprecated = []netip.Prefix{netip.MustParsePrefix("fd02::7/64")} })
	expectText(t, "the verdict", settledPool(t, withIPv6, host).Verdicts[0].Reason, "eth0 has fd02::7/64, which is deprecated")
}
