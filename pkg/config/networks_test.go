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
		"IPv6":                {keys: network("fd00::/64", podSubnet), fault: "podSubnet is only for IPv4"},
		"IPv6 for pods":       {keys: network(hostSubnet, "fd00::/64"), fault: "write an IPv4 subnet"},
		"multicast":           {keys: network("224.0.0.0/24", podSubnet), fault: "not for multicast"},
		"link-local":          {keys: network("169.254.0.0/16", "100.64.0.0/10"), fault: "that is link-local"},
		"no subnet":           {keys: network("eth0", podSubnet), fault: "write a subnet"},
		"too large":           {keys: network(hostSubnet, "10.0.0.0/7"), fault: "a prefix length of 8 or more"},
		"podSubnet is absent": {keys: `"networks": {"hostSubnet": "192.168.20.0/24"}`, fault: "has no podSubnet"},
		"podSubnet is misspelt": {
			keys:  `"networks": {"hostSubnet": "192.168.20.0/24", "podSubnets": "10.20.0.0/16"}`,
			fault: `the nearest known key is "podSubnet"`,
		},
	} {
		t.Run(name, func(t *testing.T) { expectFault(t, onePool(c.keys), c.fault) })
	}
}

func TestEachShapeOfNetworkIsRead(t *testing.T) {
	prefix := netip.MustParsePrefix
	for keys, want := range map[string]rdma.Network{
		`"hostSubnet": "FD02:0::/16"`:                                              {Host: prefix("fd02::/16")},
		`"hostSubnet": "fd02::/16", "routed": false, "podSubnet": null`:            {Host: prefix("fd02::/16")},
		`"hostSubnet": "fd02::/16", "podRange": "::ff00/120"`:                      {Host: prefix("fd02::/16"), Range: prefix("::ff00/120")},
		`"hostSubnet": "172.17.0.0/16", "podRange": "0.0.0.16/28"`:                 {Host: prefix("172.17.0.0/16"), Range: prefix("0.0.0.16/28")},
		`"hostSubnet": "172.17.0.0/16", "podRange": "0.0.0.0/17"`:                  {Host: prefix("172.17.0.0/16"), Range: prefix("0.0.0.0/17")},
		`"hostSubnet": "10.8.0.0/31", "podSubnet": "10.64.0.0/16", "routed": true`: {Host: prefix("10.8.0.0/31"), Pod: prefix("10.64.0.0/16"), Routed: true},
	} {
		if got := poolWith(t, `"networks": {`+keys+`}`).Networks; !slices.Equal(got, []rdma.Network{want}) {
			t.Errorf("%s gives %v", keys, got)
		}
	}
}

func TestAMixOfKeysWithNoMeaningIsAFault(t *testing.T) {
	const ipv4, ipv6 = `"hostSubnet": "172.17.0.0/16"`, `"hostSubnet": "fd02::/16"`
	schema := compileSchema(t, "")
	for _, c := range []struct {
		keys, fault  string
		beyondSchema bool
	}{
		{keys: `"podRange": "0.0.0.16/28"`, fault: "has no hostSubnet"},
		{keys: ipv4, fault: "has no podSubnet or podRange"},
		{keys: ipv4 + `, "routed": true`, fault: "a routed entry of networks has no podSubnet"},
		{keys: ipv4 + `, "routed": "maybe", "podSubnet": "10.0.0.0/8"`, fault: "write true or false"},
		{keys: ipv4 + `, "routed": true, "podRange": "0.0.0.16/28"`, fault: "routed is only for the blocks of a podSubnet"},
		{keys: ipv4 + `, "podSubnet": "10.0.0.0/8", "podRange": "0.0.0.16/28"`, fault: "has both podSubnet and podRange"},
		{keys: ipv6 + `, "routed": true`, fault: "routed is only for IPv4"},
		{keys: ipv6 + `, "podSubnet": "fd03::/16"`, fault: "podSubnet is only for IPv4"},
		{keys: ipv4 + `, "podRange": "16-31"`, fault: "write the last bits of the pods' addresses, in the family of hostSubnet, such as 0.0.0.16/28"},
		{keys: ipv6 + `, "podRange": "0.0.0.16/28"`, fault: "such as ::ff00/120", beyondSchema: true},
		{keys: ipv4 + `, "podRange": "172.17.0.17/28"`, fault: "write only the last bits, such as 0.0.0.16/28", beyondSchema: true},
		{keys: ipv6 + `, "podRange": "fd02::ff00/120"`, fault: "write only the last bits, such as ::ff00/120", beyondSchema: true},
		{keys: ipv4 + `, "podRange": "0.0.0.17/28"`, fault: "write its range, such as 0.0.0.16/28", beyondSchema: true},
		{keys: ipv4 + `, "podRange": "0.0.0.0/15"`, fault: "larger than the hostSubnet", beyondSchema: true},
		{keys: `"hostSubnet": "fe80::/64"`, fault: "no router forwards it", beyondSchema: true},
		{keys: `"hostSubnet": "::ffff:10.0.0.0/112"`, fault: "write a subnet"},
		{keys: `"hostSubnet": "fd02::7/64"`, fault: "write its subnet, such as fd02::/64", beyondSchema: true},
		{keys: ipv4 + `, "podRange": "0.0.0.16/30"`, fault: "the podRange 0.0.0.16/30 has 4 addresses, and its pools have 5 slots: take a podRange of /29 or larger", beyondSchema: true},
		{keys: `"hostSubnet": "fd02::/126"`, fault: "the hostSubnet fd02::/126 has 4 addresses, and its pools have 5 slots: take a hostSubnet of /125", beyondSchema: true},
	} {
		file := onePool(`"networks": [{` + c.keys + `}]`)
		expectFault(t, file, c.fault)
		if !c.beyondSchema && validate(schema, file) == nil {
			t.Errorf("the schema takes %s", c.keys)
		}
	}
}

func TestAPodRangeOverAllHostsGetsAWarning(t *testing.T) {
	c, problems := parse(onePool(`"networks": {"hostSubnet": "172.17.0.0/24", "podRange": "0.0.0.0/24"}`))
	if len(problems) != 1 || problems[0].Fault || !strings.Contains(problems[0].Message, "a host that is switched off") || len(c.Pools[0].Networks) != 1 {
		t.Errorf("got %v", problems)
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
	const ipv6, upperHalf = `"networks": {"hostSubnet": "fd02::/16"}`, `"networks": {"hostSubnet": "192.168.20.0/24", "podRange": "0.0.0.16/28"}`
	const overlapsFirst = "overlaps 192.168.20.0/24 with the podSubnet 10.20.0.0/16, of rdma/a"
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
			fault:   "257 slots: take a podSubnet of /8 to /15, or lower rdmaHcaMax, so that the pools together have at most 256",
		},
		"only the largest podSubnet helps": {
			entries: []string{entryWithSlots("a", 16, network("10.224.0.0/12", "100.64.0.0/13"))},
			fault:   "16 slots: take a podSubnet of /8, or write only the part of hostSubnet",
		},
		"no podSubnet is large enough": {
			entries: []string{entryWithSlots("a", 63, network("10.224.0.0/12", "240.0.0.0/8"))},
			fault:   "63 slots: lower rdmaHcaMax, so that the pools together have at most 16",
		},
		"both are too small": {
			entries: []string{entryWithSlots("a", 63, network("10.224.0.0/12", "100.64.0.0/16"))},
			fault:   "63 slots: take a podSubnet of /8, and lower rdmaHcaMax, so that the pools together have at most 16",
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
		"two pools fill a range": {
			entries: []string{entryWithSlots("a", 8, upperHalf), entryWithSlots("b", 8, upperHalf)},
		},
		"two pools overfill a range": {
			entries: []string{entryWithSlots("a", 16, upperHalf), entryWithSlots("b", 16, upperHalf)},
			fault:   "32 slots: take a podRange of /27 or larger, or lower rdmaHcaMax, so that the pools together have at most 16",
		},
		"two shapes for one hostSubnet": {
			entries: []string{first, entry("b", upperHalf)},
			fault:   overlapsFirst,
		},
		"networks without a podSubnet": {
			entries: []string{entry("a", upperHalf), entry("b", ipv6), entry("c", `"networks": {"hostSubnet": "fd03::/16"}`)},
		},
		"one IPv6 prefix inside another": {
			entries: []string{first, entry("b", ipv6), entry("c", `"networks": {"hostSubnet": "fd02:0:0:1::/64"}`)},
			fault:   "overlaps fd02::/16 with random addresses, of rdma/b",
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
		"fd00::/24":       "",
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

func TestAConfigListsEachNetworkOnce(t *testing.T) {
	c := parseClean(t, pools(entry("a", network(hostSubnet, podSubnet)), entry("b", network(otherHostSubnet, otherPodSubnet, hostSubnet, podSubnet))))
	if got := c.Networks(); !slices.Equal(got, []rdma.Network{c.Pools[0].Networks[0], c.Pools[1].Networks[0]}) {
		t.Errorf("got %v", got)
	}
}
