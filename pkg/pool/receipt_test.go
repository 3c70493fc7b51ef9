package pool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// numbered returns a host whose device N has the key, and the name and the files, that the two texts give at place N.
func numbered(keys, numbers string) (h rdma.Host) {
	for i := range keys {
		d := device(int(numbers[i]-'0'), rdma.Active)
		d.Key, d.PCI.Address = keys[i:i+1], "0000:0"+keys[i:i+1]+":00.0"
		h.Devices = append(h.Devices, d)
	}
	return h
}

func TestAContainerStartsOnlyWithItsOwnAdapters(t *testing.T) {
	const notC = `"exclude": {"pciAddresses": "0c:00.0"}`
	renamed := func(names ...string) rdma.Host {
		h := numbered("abc", "012")
		for i := range names {
			h.Devices[i].Name = names[i]
		}
		return h
	}
	refiled := numbered("abc", "210")
	refiled.Devices[0].Name, refiled.Devices[2].Name = "mlx5_0", "mlx5_2"
	for name, c := range map[string]struct {
		host               rdma.Host
		edit, boot, reason string
		cdi                bool
	}{
		"nothing has changed":                          {host: numbered("abc", "012")},
		"its own two have swapped":                     {host: numbered("abc", "102")},
		"the pool was edited":                          {host: numbered("abc", "012"), edit: `"exclude": {"vendors": "15b3"}`},
		"one has a new name":                           {host: renamed("rail0")},
		"a name is another's":                          {host: renamed("mlx5_2", "mlx5_1", "mlx5_0"), cdi: true, reason: "the name mlx5_0 has gone from its adapter (a) to another (c)"},
		"a file is another's":                          {host: refiled, reason: "uverbs0 has gone to another adapter (mlx5_2, c)"},
		"CDI follows a file":                           {host: refiled, cdi: true},
		"a file has a new number":                      {host: numbered("abc", "312"), reason: "uverbs0 has gone from its adapter"},
		"one is gone":                                  {host: numbered("bc", "12"), cdi: true, reason: "its adapter mlx5_0 (a) has gone from the host"},
		"another has come in its place":                {host: numbered("dbc", "012"), reason: "its adapter mlx5_0 (a) has gone"},
		"a reboot gave new addresses":                  {host: numbered("dec", "012"), boot: "next"},
		"and new names":                                {host: func() rdma.Host { h := numbered("dec", "012"); h.Devices[0].Name = "ibp60s0"; return h }(), boot: "next"},
		"one did not come back":                        {host: numbered("bc", "01"), boot: "next", cdi: true, reason: "has gone from the host"},
		"a reboot gave it one that is not in the pool": {host: numbered("abc", "210"), boot: "next", reason: "to another (c)"},
	} {
		grant, err := settle(Input{Config: parse(t, ib(notC)), Host: numbered("abc", "012")}).Pools[0].Allocate([]string{"0"})
		if c.cdi {
			grant.Files = nil
		}
		p := settle(Input{Config: parse(t, ib(cmp.Or(c.edit, notC))), Host: c.host, BootID: c.boot}).Pools[0]
		if err = cmp.Or(err, p.CheckStart(grant.Receipt, grant.Files)); (err == nil) != (c.reason == "") || !strings.Contains(fmt.Sprint(err), c.reason) {
			t.Errorf("%s: got %v, want %q", name, err, c.reason)
		}
		if err := p.CheckStart("", grant.Files); err != nil {
			t.Errorf("%s: a grant without a receipt gives %v", name, err)
		}
	}
}

func TestAShortGrantIsRefusedOnlyIfThePoolHasHadEnough(t *testing.T) {
	in := Input{Config: parse(t, ib(perDevice)), Host: host("AAA")}
	before := settle(in)
	in.Host = host("AA")
	p := build(before, in, time.Unix(1, 0)).Pools[0]
	for ids, reason := range map[string]string{
		"k0-0 k1-0": "<nil>", "k0-0 k1-0 k0-1": "asked for 3 adapters, and got only 2", "k0-0 k1-0 k0-1 k1-1": "<nil>",
	} {
		grant, err := p.Allocate(strings.Fields(ids))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(p.CheckStart(grant.Receipt, grant.Files)); !strings.Contains(got, reason) {
			t.Errorf("%s: got %s, want %s", ids, got, reason)
		}
	}
}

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
		if got := g.Env["NCCL_IB_HCA"] + " " + g.Env["UCX_NET_DEVICES"] + " " + g.Env[p.Config.EnvName()]; got != want || err != nil || len(g.Members) != 1 {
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

func TestARebootGivesAPerDevicePodNoOtherAdapterWhileItsOwnIsThere(t *testing.T) {
	grant, err := settle(Input{Config: parse(t, ib(perDevice)), Host: numbered("ab", "01")}).Pools[0].Allocate([]string{"a-0"})
	p := settle(Input{Config: parse(t, ib(perDevice)), Host: numbered("ab", "10"), BootID: "next"}).Pools[0]
	if err != nil || p.CheckStart(grant.Receipt, grant.Files) == nil {
		t.Error("it starts, or has no grant:", err)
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

func FuzzWhatKubeletSendsBack(f *testing.F) {
	f.Add("k0-1", `{"adapters": {"k0": "mlx5_0"}, "requested": 2}`)
	f.Add("k0-01", "[")
	p := settle(Input{Config: parse(f, ib(perDevice)), Host: host("AA")}).Pools[0]
	f.Fuzz(func(t *testing.T, id, receipt string) {
		if _, err := p.Allocate([]string{id}); (err == nil) != slices.Contains([]string{"k0-0", "k0-1", "k1-0", "k1-1"}, id) {
			t.Errorf("the slot %q gives %v", id, err)
		}
		if err := p.CheckStart(receipt, nil); err != nil && !json.Valid([]byte(receipt)) {
			t.Error("what is no receipt gives", err)
		}
	})
}
