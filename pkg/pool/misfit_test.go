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
	const otherLength = ", whose prefix length is not that of the hostSubnet 192.168.20.0/24: " +
		"give it an address with /24 if the rail is one L2 network, or "
	for _, c := range []struct {
		changes []change
		want    string
	}{
		{changes: []change{roce}, want: "it has no IPv4 subnet on eth0: give it a static address in a hostSubnet of networks, or exclude it"},
		{
			changes: []change{roce, func(d *rdma.Device) { d.Netdevs[0].Role = rdma.Representor }},
			want:    "it has no interface on the host: exclude it, or run the plugin with hostNetwork",
		},
		{
			changes: []change{leased("192.168.20.7/24")},
			want: "eth0 has 192.168.20.7/24 as a lease, as from DHCP, and networks needs an address that stays: " +
				"give it a static address in 192.168.20.0/24",
		},
		{
			changes: []change{leased("172.16.0.7/24")},
			want: "eth0 has 172.16.0.7/24 as a lease, as from DHCP, and that is in no hostSubnet of networks: " +
				"give it a static address in one, or exclude it",
		},
		{changes: []change{addressed("192.168.20.7/32")}, want: "eth0 has 192.168.20.7/32" + otherLength + "use Multus in place of networks"},
		{changes: []change{addressed("172.16.0.7/24"), vlan}, want: "eth0.7 has 192.168.20.7/31" + otherLength + "use Multus in place of networks"},
		{
			changes: []change{addressed("192.168.20.7/22")},
			want:    "eth0 has 192.168.20.7/22" + otherLength + "write the hostSubnet 192.168.20.0/22, with a podSubnet of /8 to /21",
		},
		{
			changes: []change{addressed("192.168.21.7/24")},
			want: "eth0 has 192.168.21.7/24, which is in no hostSubnet of networks: correct the address, exclude the adapter, " +
				"or write the hostSubnet 192.168.21.0/24, with a podSubnet of /8 to /23",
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
	// The first two addresses get it from /14 to /30, but 192.168.20.7/24 needs none.
	// 169.254.3.7 is link-local from /15 on, and 10.20.0.7 is in the podSubnet.
	expect(t, "how often there was advice", advised, 2*17-1+1)
}

func TestAWideAddressIsComparedWithItsOwnHostSubnet(t *testing.T) {
	const twoRails = `"networks": [{"hostSubnet": "192.168.21.0/24", "podSubnet": "10.21.0.0/16"},
		{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}]`
	for address, want := range map[string]string{"192.168.21.7/16": "192.168.21.0/24", "192.168.0.0/16": "192.168.20.0/24"} {
		expectText(t, address, settledPool(t, twoRails, activeHost(1, addressed(address))).Verdicts[0].Reason,
			"the hostSubnet "+want+": give it an address with /24 if the rail is one L2 network, or use Multus")
	}
}
