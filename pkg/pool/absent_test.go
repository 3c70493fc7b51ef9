package pool

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// causes gives the problems of rdma/ib that would show on the Node, and then its slots.
func causes(s *Snapshot) string {
	var all []string
	for _, t := range s.Pools[0].DeviceProblems {
		if t.Needed {
			all = append(all, string(t.Cause))
		}
	}
	for _, n := range s.Pools[0].OtherProblems {
		all = append(all, string(n.Cause))
	}
	return strings.Join(append(all, listed(s)), " ")
}

func TestSignsOfAnAbsentAdapter(t *testing.T) {
	const address = "0000:69:00.0"
	card := func(vendor, id string, hasNetdev bool) []rdma.Card {
		return []rdma.Card{{PCI: rdma.PCI{Address: address, Vendor: vendor, DeviceID: id}, LinkLayer: rdma.InfiniBand, HasNetdev: hasNetdev}}
	}
	dead := card("15b3", "1021", false)
	for name, c := range map[string]struct {
		host, keys string
		cards      []rdma.Card
		want       string
	}{
		"a dead card":                  {"A", "", dead, "dead 0 1"},
		"all needs it":                 {"A", all, dead, "dead 0! 1!"},
		"unless it may be another's":   {"A", all + `"selectors": {"boardIDs": "board"}`, dead, "dead 0 1"},
		"every card is dead":           {"", "", dead, "dead "},
		"it is excluded":               {"A", all + `"exclude": {"pciAddresses": "69:*"}`, dead, "0 1"},
		"it has another link layer":    {"", `"selectors": {"linkTypes": "roce"}`, dead, ""},
		"it has another ID":            {"A", `"selectors": {"vendors": [], "linkTypes": "ib"}`, card("15b3", "101d", true), "0 1"},
		"a plain NIC of that vendor":   {"", `"selectors": {"vendors": "8086"}`, card("8086", "1521", true), ""},
		"a CPU node":                   {"", `"health": {"minActiveDevices": 8}`, nil, ""},
		"a nodeSelector expects some":  {"", `"nodeSelector": {"a": "b"}`, nil, "unmet "},
		"a number expects more":        {"AD", `"health": {"minActiveDevices": 80}`, nil, "unmet 0! 1!"},
		"all lists an address":         {"", all + `"selectors": {"pciAddresses": ["69:00.0", "70:*"]}`, nil, "unmet "},
		"which is a dead card":         {"", all + `"selectors": {"pciAddresses": "69:00.0"}`, dead, "dead "},
		"all lists other nodes' names": {"A", all + `"selectors": {"rdmaDevices": ["mlx5_0", "mlx4_0"]}`, nil, "0 1"},
	} {
		h := host(c.host)
		for i := range h.Devices {
			h.Devices[i].PCI.DeviceID = "1021"
		}
		h.BareCards = c.cards
		if got := causes(settle(Input{Config: parse(t, ib(c.keys)), Host: h, Labels: map[string]string{"a": "b"}})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyTheSameSelectorsMissAdaptersAfterAReboot(t *testing.T) {
	before := host("AAAA")
	before.Devices[3].Kind = rdma.VF
	memory := settle(Input{Config: parse(t, ib(all)), Host: before}).Memory.AfterReboot().AfterReboot()
	for _, c := range []struct{ host, keys, want string }{
		{"----AAA", all, "0 1"}, {"AA", all, "missing 0! 1!"}, {"AA", "", "missing 0 1"}, {"", "", "missing "},
		{"AA", all + `"exclude": {"rdmaDevices": "mlx5_2"}`, "0 1"},
	} {
		if got := causes(settle(Input{Config: parse(t, ib(c.keys)), Host: host(c.host), Memory: memory})); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.host, c.keys, got, c.want)
		}
	}
}

func TestAnEditIsNoFaultOfTheNode(t *testing.T) {
	for _, c := range []struct{ host, edit, want, accepted string }{
		{"AA", `"selectors": {"vendors": "15b4"}`, "emptied ", ""},
		{"AA", `"rdmaHcaMax": 0`, "emptied ", ""},
		{"AA", `"health": {"minRateGbps": 800}`, "emptied 0! 1!", "slow slow 0! 1!"},
		{"A", `"selectors": {"kinds": "pf"}`, "lost 0 1", "0 1"}, // the same members
		{"A", `"selectors": {"rdmaDevices": "mlx5_0"}`, "0 1", "0 1"},
	} {
		in := Input{Config: parse(t, ib("")), Host: host("AA")}
		s := build(nil, in, time.Unix(0, 0))
		in.Host = host(c.host)
		s = build(s, in, time.Unix(1, 0))
		in.Config, in.Memory = parse(t, ib(c.edit)), s.Memory
		if s = settle(in); causes(s) != c.want {
			t.Errorf("%s: got %q, want %q", c.edit, causes(s), c.want)
		}
		if in.Memory = s.Memory.Accepting(in.Host); causes(settle(in)) != c.accepted {
			t.Errorf("%s: after SIGHUP got %q, want %q", c.edit, causes(settle(in)), c.accepted)
		}
	}
}

func TestWhatAnAdapterReallyCarries(t *testing.T) {
	bond := func(shares bool, down ...bool) (links []rdma.Netdev) {
		for i, d := range down {
			links = append(links, rdma.Netdev{Name: fmt.Sprint("p", i), Port: 1, Bond: rdma.Membership{Name: "bond0", Down: d, Shares: shares}})
		}
		return links
	}
	for name, c := range map[string]struct {
		link        rdma.PCIeLink
		netdevs     []rdma.Netdev
		least, want string
	}{
		"a narrow link":           {rdma.PCIeLink{Speed: 32, MaxSpeed: 32, Width: 4, MaxWidth: 16}, nil, "0", "narrow_pcie 0 1"},
		"which is too slow":       {rdma.PCIeLink{Speed: 32, MaxSpeed: 32, Width: 4, MaxWidth: 16}, nil, "200", "slow narrow_pcie 0! 1!"},
		"an older slot that fits": {rdma.PCIeLink{Speed: 32, MaxSpeed: 64, Width: 16, MaxWidth: 16}, nil, "400", "0 1"},
		"a card at its maximum":   {rdma.PCIeLink{Speed: 16, MaxSpeed: 16, Width: 16, MaxWidth: 16}, nil, "400", "0 1"},
		"a VM":                    {rdma.PCIeLink{MaxSpeed: 32, MaxWidth: 16}, nil, "400", "0 1"},
		"a sound bond":            {rdma.PCIeLink{}, bond(true, false, false), "800", "0 1"},
		"half a bond":             {rdma.PCIeLink{}, bond(true, false, true), "800", "slow bond_degraded 0! 1!"},
		"a bond with a spare":     {rdma.PCIeLink{}, bond(false, false, false), "800", "slow 0! 1!"},
	} {
		h := host("A")
		h.Devices[0].PCIe, h.Devices[0].Netdevs = c.link, c.netdevs
		if got := causes(settle(Input{Config: parse(t, ib(`"health": {"minActiveDevices": "all", "minRateGbps": `+c.least+"}")), Host: h})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestFlapsFromTheCounter(t *testing.T) {
	// Each reading is a state and a count.
	for readings, want := range map[string]int{
		"A40 A40": 0, "A40 A43": 3, "A40 A2 A3": 1, "A250 A255 A255 A1": 0, "A0 D0 D1 A1": 1, "A0 D1 A3": 3, "A0 I0 A0 I0 A0 A3": 4,
	} {
		var s *Snapshot
		for i, reading := range strings.Fields(readings) {
			h := host(reading[:1])
			port := &h.Devices[0].Ports[0]
			port.Counted = true
			port.Downs, _ = strconv.Atoi(reading[1:])
			s = build(s, Input{Config: parse(t, ib("")), Host: h}, time.Unix(int64(i), 0))
		}
		if got := s.Flaps(s.Host.Devices[0], 1); got != want {
			t.Errorf("%s: got %d flaps, want %d", readings, got, want)
		}
	}
}

func TestAClockThatStepsBackCostsOneMoreGracePeriodAtMost(t *testing.T) {
	in := Input{Config: parse(t, ib("")), Host: host("D")}
	s := build(nil, in, time.Unix(50_000, 0))
	s = build(s, in, time.Unix(100, 0))
	if s = build(s, in, time.Unix(110, 0)); listed(s) != "0! 1!" {
		t.Error("got", listed(s))
	}
}

func TestAnEmptiedPoolNamesThePortThatItsNewRuleNeeds(t *testing.T) {
	memory := settle(Input{Config: parse(t, ib(`"health": {}`)), Host: host("AI")}).Memory
	notices := settle(Input{Config: parse(t, ib(`"health": {"minActiveDevices": 2}`)), Host: host("AI"), Memory: memory}).Pools[0].OtherProblems
	if len(notices) != 1 || !strings.Contains(notices[0].Message(), "mlx5_1 port 1 is INIT") {
		t.Errorf("got %v", notices)
	}
}
