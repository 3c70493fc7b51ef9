package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	hostSubnet, podSubnet           = "192.168.20.0/24", "10.20.0.0/16"
	otherHostSubnet, otherPodSubnet = "192.168.21.0/24", "10.21.0.0/16"
)

// network returns a pool's key networks, with one entry for each pair of a hostSubnet and a podSubnet.
func network(subnets ...string) string {
	var entries []string
	for pair := range slices.Chunk(subnets, 2) {
		entries = append(entries, fmt.Sprintf(`{"hostSubnet": %q, "podSubnet": %q}`, pair[0], pair[1]))
	}
	return `"networks": [` + strings.Join(entries, ", ") + "]"
}

func TestANetworkNeedsTwoSeparateIPv4Subnets(t *testing.T) {
	repeated := func(times int) string { return network(slices.Repeat([]string{hostSubnet, podSubnet}, times)...) }
	for name, c := range map[string]struct{ keys, fault string }{
		"the extreme sizes":   {keys: network("192.168.20.0/30", "10.0.0.0/8")},
		"an object":           {keys: `"networks": {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`},
		"the most entries":    {keys: repeated(maxNetworks)},
		"too many entries":    {keys: repeated(maxNetworks + 1), fault: "more than the limit of 64 networks"},
		"they overlap":        {keys: network(hostSubnet, "192.168.0.0/16"), fault: "it overlaps hostSubnet"},
		"an address":          {keys: network("192.168.20.7/24", podSubnet), fault: "subnet, such as 192.168.20.0/24"},
		"one link":            {keys: network("192.168.20.0/31", podSubnet), fault: "routed fabric"},
		"IPv6":                {keys: network("fd00::/64", podSubnet), fault: "write an IPv4 subnet"},
		"multicast":           {keys: network("224.0.0.0/24", podSubnet), fault: "write an IPv4 subnet"},
		"link-local":          {keys: network("169.254.0.0/16", "100.64.0.0/10"), fault: "that is link-local"},
		"no subnet":           {keys: network("eth0", podSubnet), fault: "write an IPv4 subnet"},
		"too large":           {keys: network(hostSubnet, "10.0.0.0/7"), fault: "of /8 or smaller"},
		"podSubnet is absent": {keys: `"networks": {"hostSubnet": "192.168.20.0/24"}`, fault: "has no podSubnet"},
		"podSubnet is misspelt": {
			keys:  `"networks": {"hostSubnet": "192.168.20.0/24", "podSubnets": "10.20.0.0/16"}`,
			fault: `the nearest known key is "podSubnet"`,
		},
	} {
		t.Run(name, func(t *testing.T) { expectFault(t, onePool(c.keys), c.fault) })
	}
}

func TestARepeatedNetworkCountsOnce(t *testing.T) {
	if got := poolWith(t, network(hostSubnet, podSubnet, hostSubnet, podSubnet)).Networks; len(got) != 1 {
		t.Error("got", got)
	}
}

func TestNetworksCannotGiveOutAnAddressTwiceOrRunOut(t *testing.T) {
	usual := network(hostSubnet, podSubnet)
	first := entryWithSlots("a", 200, usual)
	firstOnSomeNodes := entryWithSlots("a", 200, usual+`, "nodeSelector": {"x": "y"}`)
	const overlapsFirst = "overlaps 192.168.20.0/24 with 10.20.0.0/16, of rdma/a"
	for name, c := range map[string]struct {
		entries []string
		fault   string
	}{
		"two pools fill a network": {
			entries: []string{first, entryWithSlots("b", 56, usual)},
		},
		"one slot too many": {
			entries: []string{first, entryWithSlots("b", 57, usual)},
			fault:   "has 256 addresses for each adapter of 192.168.20.0/24, and its pools have 257 slots",
		},
		"each pool has its own network": {
			entries: []string{first, entryWithSlots("b", 200, network(otherHostSubnet, otherPodSubnet))},
		},
		"entries of one resource do not add up": {
			entries: []string{firstOnSomeNodes, entryWithSlots("a", 256, usual)},
		},
		"the largest entry of a resource counts": {
			entries: []string{firstOnSomeNodes, entryWithSlots("a", 1, usual), entryWithSlots("b", 57, usual)},
			fault:   "257 slots",
		},
		"each API has its own slots": {
			entries: []string{entryWithSlots("a", 200, usual+`, "apis": ["dra", "devicePlugin"]`)},
			fault:   "400 slots",
		},
		"a repeated API counts once": {
			entries: []string{entryWithSlots("a", 200, usual+`, "apis": ["dra", "dra"]`)},
		},
		"a larger podSubnet helps": {
			entries: []string{entryWithSlots("a", 257, usual)},
			fault:   "257 slots: take a podSubnet of /8 to /15, or lower rdmaHcaMax, so that they have at most 256",
		},
		"only the largest podSubnet helps": {
			entries: []string{entryWithSlots("a", 16, network("10.224.0.0/12", "100.64.0.0/13"))},
			fault:   "16 slots: take a podSubnet of /8",
		},
		"no podSubnet is large enough": {
			entries: []string{entryWithSlots("a", 63, network("10.224.0.0/12", "240.0.0.0/8"))},
			fault:   "63 slots: lower rdmaHcaMax, so that they have at most 16",
		},
		"both are too small": {
			entries: []string{entryWithSlots("a", 63, network("10.224.0.0/12", "100.64.0.0/16"))},
			fault:   "63 slots: take a podSubnet of /8, and lower rdmaHcaMax, so that they have at most 16",
		},
		"podSubnet is smaller than hostSubnet": {
			entries: []string{entry("a", network(hostSubnet, "10.20.0.0/25"))},
			fault:   "has 0 addresses",
		},
		"one podSubnet for two hostSubnets": {
			entries: []string{first, entry("b", network(otherHostSubnet, podSubnet))},
			fault:   overlapsFirst,
		},
		"two podSubnets for one hostSubnet": {
			entries: []string{first, entry("b", network(hostSubnet, otherPodSubnet))},
			fault:   overlapsFirst,
		},
		"a hostSubnet inside another podSubnet": {
			entries: []string{first, entry("b", network("10.20.3.0/24", otherPodSubnet))},
			fault:   overlapsFirst,
		},
		"two networks of one pool": {
			entries: []string{entry("a", network(otherHostSubnet, podSubnet, hostSubnet, podSubnet))},
			fault:   overlapsFirst,
		},
		"a skipped pool holds no network": {
			entries: []string{entry("a", usual+`, "numaHints": 3`), entry("b", network(hostSubnet, otherPodSubnet))},
			fault:   "numaHints",
		},
	} {
		t.Run(name, func(t *testing.T) { expectFault(t, pools(c.entries...), c.fault) })
	}
}

func TestRenumberedNamesTheNetworksWhoseSubnetsChange(t *testing.T) {
	before := parseClean(t, onePool(network(hostSubnet, podSubnet)))
	for name, c := range map[string]struct {
		keys string
		want []rdma.Network
	}{
		"it stays":           {keys: network(hostSubnet, podSubnet)},
		"it is removed":      {keys: ""},
		"another is added":   {keys: network(hostSubnet, podSubnet, otherHostSubnet, otherPodSubnet)},
		"another podSubnet":  {keys: network(hostSubnet, otherPodSubnet), want: before.Pools[0].Networks},
		"another hostSubnet": {keys: network(otherHostSubnet, podSubnet), want: before.Pools[0].Networks},
	} {
		if got := before.Renumbered(parseClean(t, onePool(c.keys))); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAHostSubnetIsPossibleOnlyIfItClashesWithNoOtherNetwork(t *testing.T) {
	own := network(hostSubnet, podSubnet, "192.168.22.0/24", "10.22.0.0/16", "192.168.23.0/24", "10.23.0.0/16")
	c, _ := Parse("test", []byte(`{"configList": [`+entryWithSlots("a", 32, own)+","+
		entryWithSlots("shares", 32, network(hostSubnet, podSubnet))+","+entry("b", network(otherHostSubnet, otherPodSubnet))+`]}`))
	for subnet, want := range map[string]string{
		"172.16.0.0/24":   "/8 to /18",
		"172.16.0.0/14":   "/8",
		"172.16.0.0/13":   "",
		"172.16.0.0/30":   "/8 to /24",
		"172.16.0.0/31":   "",
		"169.254.0.0/16":  "",
		"192.168.20.0/25": "/8 to /19", // in the place of one of the pool's own networks
		"192.168.22.0/23": "",          // two of its own
		"192.168.20.0/23": "",          // another pool's
		"10.20.1.0/24":    "",
	} {
		sizes, isPossible := c.PodSubnetSizesFor(c.Pools[0], netip.MustParsePrefix(subnet))
		if isPossible != (want != "") || isPossible && sizes != want {
			t.Errorf("%s: got %q and %t, want %q", subnet, sizes, isPossible, want)
		}
	}
}

func TestTCPIsClosedOnRailsUnlessThePoolOpensIt(t *testing.T) {
	const networks = `"networks": {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`
	for keys, want := range map[string]bool{"": false, `, "tcpOnRails": false`: false, `, "tcpOnRails": true`: true} {
		c, problems := Parse("config", []byte(onePool(networks+keys)))
		if len(problems) > 0 || c.Pools[0].TCPOnRails != want {
			t.Errorf("%q gives %+v, with the problems %v", keys, c.Pools, problems)
		}
	}
}
