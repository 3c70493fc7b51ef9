package pool

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func TestHeldSlotsAreHealthyWhileKubeletAdmitsItsPodsAgain(t *testing.T) {
	start := time.Unix(1000, 0)
	held := map[string][]slot.Range{"rdma/ib": {{First: 1, End: 2}, {First: 9, End: 10}, {Prefix: "k0-", End: 1}, {Prefix: "k1-", First: 1, End: 2}}}
	const dead = `"health": {"gracePeriodSeconds": 0}`
	for _, c := range []struct{ keys, host, during, after string }{
		{dead + `, "rdmaHcaMax": 3`, "DD", "0! 1 2!", "0! 1! 2!"},
		{dead, "", "0! 1!", "0! 1!"},
		{perDevice + dead, "-D", "k0-0! k0-1! k1-0! k1-1", "k0-0! k0-1! k1-0! k1-1!"},
	} {
		in := Input{Config: parse(t, ib(c.keys)), Host: host("AA"), Readmitted: held, KubeletStart: start}
		s := build(nil, in, start)
		in.Host = host(c.host)
		if s = build(s, in, start.Add(ReadmissionTime-1)); listed(s) != c.during {
			t.Errorf("%s: at first got %s, want %s", c.keys, listed(s), c.during)
		}
		if c.during != c.after && !s.Expires.Equal(start.Add(ReadmissionTime)) {
			t.Errorf("%s: the snapshot expires at %v", c.keys, s.Expires)
		}
		if s = build(s, in, start.Add(ReadmissionTime)); listed(s) != c.after {
			t.Errorf("%s: later got %s, want %s", c.keys, listed(s), c.after)
		}
	}
}

func TestPoolsOfOneLinkLayerShareAPresetsList(t *testing.T) {
	h := host("AAAA")
	h.Devices[2].Ports[0].LinkLayer = rdma.Ethernet
	var entries []string
	for n, more := range []string{`"envPresets": ["nccl", "ucx"]`, perDevice + `"envPresets": "nccl"`, `"envPresets": "nccl"`, `"envPresets": "nccl", "env": {"NCCL_IB_HCA": "{devices}"}`} {
		entries = append(entries, fmt.Sprintf(`{"resourceName": "p%d", "rdmaHcaMax": 1, "selectors": {"rdmaDevices": "mlx5_%[1]d"}, %s}`, n, more))
	}
	s := settle(Input{Config: parse(t, strings.Join(entries, ",")), Host: h})
	for n, want := range []string{"=mlx5_0:1,mlx5_1:1 mlx5_0:1,lo mlx5_0", "=mlx5_0:1,mlx5_1:1  mlx5_1", "=mlx5_2:1  mlx5_2", "mlx5_3  mlx5_3"} {
		p := s.Pools[n]
		g, err := p.Allocate([]string{p.Slots[0].ID(0)})
		if got := g.Env["NCCL_IB_HCA"] + " " + g.Env["UCX_NET_DEVICES"] + " " + g.Env[p.Config.EnvName()]; got != want || err != nil || len(g.Adapters) != 1 {
			t.Errorf("pool %d gives %q, %v, want %q", n, got, err, want)
		}
	}
}

func TestAGrantNamesItsPortsOnlyIfTheDeviceHasOthers(t *testing.T) {
	h := host("A")
	h.Devices[0].Ports = append(h.Devices[0].Ports, rdma.Port{Number: 2, LinkLayer: rdma.Ethernet, State: rdma.Active})
	for keys, want := range map[string]string{"": "", `"selectors": {"linkTypes": "roce"}`: "mlx5_0:2"} {
		if g, err := settle(Input{Config: parse(t, ib(keys)), Host: h}).Pools[0].Allocate([]string{"0"}); err != nil || g.Env["RDMA_PORTS_RDMA_IB"] != want {
			t.Errorf("%s: got %v, %v", keys, g.Env, err)
		}
	}
}

func TestRawEthernetJoinsOnlyAPoolThatNamesIt(t *testing.T) {
	h := host("AA")
	h.Devices[1].Ports[0].RawEthernet = true
	for keys, want := range map[string]int{"": 1, `"selectors": {"kinds": "pf"}`: 1, `"selectors": {"rdmaDevices": "mlx5_*"}`: 2} {
		if members := settle(Input{Config: parse(t, ib(keys)), Host: h}).Pools[0].Members; len(members) != want {
			t.Errorf("%s: got %d members", keys, len(members))
		}
	}
}

func TestAListIsNotSharedWhereALibraryWouldMisreadIt(t *testing.T) {
	twoPorts := host("A")
	twoPorts.Devices[0].Ports = append(twoPorts.Devices[0].Ports, rdma.Port{Number: 2, LinkLayer: rdma.InfiniBand, State: rdma.Active})
	twoPorts.Devices[0].Netdevs = []rdma.Netdev{{Name: "a", Port: 1}, {Name: "b", Port: 2}}
	many := host(strings.Repeat("A", 33))
	for i := range many.Devices {
		many.Devices[i].Netdevs = []rdma.Netdev{{Name: []string{"a", "b"}[min(i, 1)]}}
	}
	const pools = `{"resourceName": "a", "rdmaHcaMax": 1, "devices": "a", "envPresets": "nccl"}, {"resourceName": "b", "rdmaHcaMax": 1, "devices": "b", "envPresets": "nccl"}`
	for _, h := range []rdma.Host{twoPorts, many} {
		if g, err := settle(Input{Config: parse(t, pools), Host: h}).Pools[0].Allocate([]string{"0"}); err != nil || g.Env["NCCL_IB_HCA"] != "=mlx5_0:1" {
			t.Errorf("got %v, %v", g.Env, err)
		}
	}
}

func TestAPerDeviceRequestGetsDifferentAdapters(t *testing.T) {
	for name, c := range map[string]struct {
		// had is the host before, if it was another.
		had, host, slots   string
		devices, requested string
	}{
		"kubelet names enough":             {host: "AAA", slots: "k0-0 k2-0", devices: "mlx5_0,mlx5_2"},
		"the free slots are of one":        {host: "AA", slots: "k1-0 k1-1", devices: "mlx5_0,mlx5_1"},
		"the closest is added":             {host: "AAAA", slots: "k2-0 k2-1", devices: "mlx5_2,mlx5_3"},
		"a working one comes before that":  {host: "DAAD", slots: "k2-0 k2-1", devices: "mlx5_1,mlx5_2"},
		"one that is down is added last":   {host: "AD", slots: "k0-0 k0-1", devices: "mlx5_0,mlx5_1"},
		"working ones, and then another":   {host: "AADDA", slots: "k0-0 k0-1 k1-0 k1-1", devices: "mlx5_0,mlx5_1,mlx5_2,mlx5_4"},
		"the pool has never had that many": {host: "AA", slots: "k0-0 k0-1 k1-0", devices: "mlx5_0,mlx5_1"},
		"the pool has lost one":            {had: "AAA", host: "AA", slots: "k0-0 k0-1 k1-0", devices: "mlx5_0,mlx5_1", requested: "3"},
		"it has lost one, and has enough":  {had: "AAA", host: "AA", slots: "k0-0 k0-1", devices: "mlx5_0,mlx5_1"},
	} {
		in := Input{Config: parse(t, ib(perDevice)), Host: host(cmp.Or(c.had, c.host))}
		before := settle(in)
		in.Host = host(c.host)
		p := build(before, in, time.Unix(100, 0)).Pools[0]
		g, err := p.Allocate(strings.Fields(c.slots))
		if err != nil || g.Env["RDMA_DEVICES_RDMA_IB"] != c.devices || g.Env["RDMA_REQUESTED_RDMA_IB"] != c.requested {
			t.Errorf("%s: got %v, %v", name, g.Env, err)
		}
		if refusal := p.CheckStart(replayOf(g, false)); refusal.Cause != "" {
			t.Errorf("%s: the container is held: %s", name, refusal.Message())
		}
		if got, want := p.GivesTooFew(), c.had != ""; got != want {
			t.Errorf("%s: GivesTooFew is %t", name, got)
		}
	}
}

func TestAnAdapterThatDidNotComeBackFromARebootMakesAGrantShort(t *testing.T) {
	in := Input{Config: parse(t, ib(perDevice)), Host: host("AA")}
	in.Memory, in.Host = settle(in).Memory.AfterReboot(), host("A")
	if g, err := settle(in).Pools[0].Allocate([]string{"k0-0", "k0-1"}); err != nil || g.Env["RDMA_REQUESTED_RDMA_IB"] != "2" {
		t.Errorf("got %v, %v", g.Env, err)
	}
}
