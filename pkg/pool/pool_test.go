package pool

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// device returns mlx5_N, whose key is kN and whose NUMA node is N/2.
func device(n int, state rdma.State) rdma.Device {
	return rdma.Device{
		Name: fmt.Sprint("mlx5_", n), Key: fmt.Sprint("k", n), Kind: rdma.PF, NUMANode: n / 2, PCI: rdma.PCI{Vendor: "15b3"},
		Ports: []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand, State: state}},
		Files: []rdma.File{
			{Kind: rdma.Uverbs, Path: fmt.Sprint("uverbs", n)}, {Kind: rdma.Umad, Path: fmt.Sprint("umad", n)},
			{Kind: rdma.Issm, Path: fmt.Sprint("issm", n)}, {Kind: rdma.RDMACM, Path: "rdma_cm"},
		},
	}
}

// host takes a letter for each device: Active, Slow, Down, Init, Unanswered, one of another Vendor, or - for none.
func host(states string) rdma.Host {
	var h rdma.Host
	for n, letter := range states {
		if state, ok := map[rune]rdma.State{'A': rdma.Active, 'S': rdma.Active, 'D': rdma.Down, 'I': rdma.Init, 'U': rdma.NoAnswer, 'V': rdma.Active}[letter]; ok {
			d := device(n, state)
			d.BoardID, d.Unanswered = "board", letter == 'U'
			if letter == 'V' {
				d.PCI.Vendor = "other"
			}
			d.Ports[0].RateGbps = map[rune]float64{'A': 400, 'S': 100}[letter]
			h.Devices = append(h.Devices, d)
		}
	}
	return h
}

func parse(tb testing.TB, entries string) *config.Config {
	tb.Helper()
	c, problems := config.Parse("test", []byte(`{"configList": [`+entries+`]}`))
	if slices.ContainsFunc(problems, func(p config.Problem) bool { return p.Fault }) {
		tb.Fatal(problems)
	}
	return c
}

// ib returns an entry of two slots for every device, with more keys.
func ib(more string) string {
	return `{"resourceName": "ib", "rdmaHcaMax": 2, "selectors": {"vendors": "15b3"}, ` + more + `}`
}

const (
	perDevice = `"allocationMode": "perDevice", `
	all       = `"health": {"minActiveDevices": "all"}, `
	hints     = `"numaHints": true, `
)

// listed gives each slot of rdma/ib as its ID, with ! if Unhealthy and @ before its hint.
func listed(s *Snapshot) string {
	p := s.Pool("rdma/ib")
	if p == nil {
		return "no pool"
	}
	var ids []string
	for _, r := range p.Slots {
		for n := r.First; n < r.End; n++ {
			id := r.ID(n)
			if !r.Healthy {
				id += "!"
			}
			if r.NUMANode != slot.NoNUMANode {
				id += fmt.Sprint("@", r.NUMANode)
			}
			ids = append(ids, id)
		}
	}
	return strings.Join(ids, " ")
}

// build goes on from a snapshot, as the daemon does.
func build(prev *Snapshot, in Input, now time.Time) *Snapshot {
	if in.APIs = plainBinary; prev != nil {
		in.Memory = prev.Memory
	}
	return Build(prev, in, now)
}

func settle(in Input) *Snapshot {
	in.APIs = plainBinary
	return Settle(in, time.Unix(0, 0))
}

var plainBinary = map[config.API]string{config.DevicePlugin: ""}

// A step is the host and the config at some second. An empty config is the last one.
type step struct {
	second             float64
	host, config, want string
}

func TestSlotsOverTime(t *testing.T) {
	for name, steps := range map[string][]step{
		"IDs come with the first device and stay": {
			{0, "", ib(""), ""}, {1, "A", "", "0 1"}, {2, "", "", "0! 1!"}, {99, "", "", "0! 1!"}, {100, "-A", "", "0 1"},
		},
		"with health false port state is ignored": {{0, "DD", ib(`"health": false`), "0 1"}, {99, "DD", "", "0 1"}},
		"with no health key only DOWN counts, after a grace period": {
			{0, "ID", ib(""), "0 1"}, {99, "ID", "", "0 1"}, {100, "DD", "", "0 1"}, {110, "DD", "", "0! 1!"}, {111, "DI", "", "0 1"},
		},
		"with no health key a dead adapter's own slots go": {{0, "ID", ib(perDevice), "k0-0 k0-1 k1-0 k1-1"}, {10, "ID", "", "k0-0 k0-1 k1-0! k1-1!"}},
		"an adapter without an interface waits a minute where one could exclude it, but only once": {
			{0, "A", ib(`"exclude": {"ifNames": "ib1"}`), ""}, {59, "A", "", ""}, {60, "A", "", "0 1"}, {61, "", "", "0! 1!"}, {62, "A", "", "0 1"},
		},
		"grace applies at start, and recovery counts at once": {
			{0, "I", ib(`"health": {}`), "0 1"}, {9.9, "I", "", "0 1"}, {10, "I", "", "0! 1!"}, {10.1, "A", "", "0 1"},
		},
		"each flap gets a whole grace period": {
			{0, "A", ib(`"health": {}`), "0 1"}, {1, "D", "", "0 1"}, {9, "A", "", "0 1"}, {10, "D", "", "0 1"}, {19, "I", "", "0 1"}, {20, "I", "", "0! 1!"},
		},
		"a missing device counts at once, and grace does not restore health": {
			{0, "AA", ib(`"health": {"minActiveDevices": 2}`), "0 1"}, {1, "A", "", "0! 1!"}, {2, "AD", "", "0! 1!"}, {3, "ADD", "", "0! 1!"}, {4, "ADA", "", "0 1"},
		},
		"all remembers a device that is gone": {
			{0, "AA", ib(`"health": {"minActiveDevices": "all"}`), "0 1"}, {1, "A", "", "0! 1!"}, {2, "AA", "", "0 1"},
		},
		"an edit that leaves a lost device selected does not forget it": {
			{0, "AA", ib(all + `"selectors": {"vendors": ["15b3", "8086"]}`), "0 1"}, {1, "A", "", "0! 1!"},
			{2, "A", ib(all + `"selectors": {"vendors": ["8086", "15b3"]}, "exclude": {"ifNames": "x"}`), "0! 1!"},
			{3, "A", ib(all + `"selectors": {"vendors": ["8086", "15b3"]}, "exclude": {"rdmaDevices": "mlx5_1"}`), "0 1"},
		},
		"a reload does not restart a grace period": {
			{0, "D", ib(`"health": {}`), "0 1"}, {10, "D", "", "0! 1!"}, {11, "D", ib(`"health": {"gracePeriodSeconds": 60}`), "0! 1!"},
		},
		"one dead adapter takes only its own slots": {
			{0, "AAA", ib(perDevice + `"health": {"gracePeriodSeconds": 0}`), "k0-0 k0-1 k1-0 k1-1 k2-0 k2-1"},
			{1, "-DA", "", "k0-0! k0-1! k1-0! k1-1! k2-0 k2-1"},
		},
		"a slow port counts at once": {
			{0, "A", ib(`"health": {"minRateGbps": 400}`), "0 1"}, {1, "S", "", "0! 1!"}, {2, "D", "", "0! 1!"}, {3, "A", "", "0 1"},
		},
		"a port that flaps inside its grace period is down until it has been steady for ten minutes": {
			{0, "A", ib(`"health": {"maxFlaps": 1}`), "0 1"}, {1, "D", "", "0 1"}, {2, "A", "", "0 1"}, {590, "D", "", "0! 1!"}, {591, "A", "", "0! 1!"},
			{700, "D", "", "0! 1!"}, {701, "A", "", "0! 1!"}, {1300, "A", "", "0! 1!"}, {1301, "A", "", "0 1"},
		},
		"a read without an answer is no flap": {
			{0, "A", ib(`"health": {"maxFlaps": 0}`), "0 1"}, {1, "U", "", "0 1"}, {2, "A", "", "0 1"},
		},
		"all does not need a device that is there and no longer selected": {{0, "AA", ib(all), "0 1"}, {1, "AV", "", "0 1"}},
		"flaps that are far apart do not add up": {
			{0, "A", ib(`"health": {"maxFlaps": 1}`), "0 1"}, {1, "D", "", "0 1"}, {2, "A", "", "0 1"}, {601, "D", "", "0 1"}, {602, "A", "", "0 1"},
		},
		"a former member does not keep hints off": {{0, "AAA", ib(hints), "0 1"}, {1, "AA", "", "0@0 1@0"}},
		"withdrawn IDs linger for a second": {
			{0, "A", ib(`"rdmaHcaMax": 3`), "0 1 2"}, {1, "A", ib(""), "0 1 2!"}, {1.5, "A", ib(`"rdmaHcaMax": 1`), "0 1! 2!"},
			{2, "A", "", "0 1!"}, {2.1, "A", ib(perDevice), "k0-0 k0-1 0! 1!"}, {3.1, "A", "", "k0-0 k0-1"},
		},
		"a removed pool lingers too": {{0, "A", ib(""), "0 1"}, {1, "A", " ", "0! 1!"}, {1.9, "A", "", "0! 1!"}, {2, "A", "", "no pool"}},
		"hints need one node or perDevice, and are never mixed": {
			{0, "AA", ib(hints), "0@0 1@0"}, {1, "AAA", "", "0 1"},
			{2, "-AA", ib(hints + perDevice + `"exclude": {"rdmaDevices": "mlx5_0"}`), "k1-0@0 k1-1@0 k2-0@1 k2-1@1 0!@0 1!@0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var s *Snapshot
			var in Input
			for _, step := range steps {
				if in.Host = host(step.host); step.config != "" {
					in.Config = parse(t, step.config)
				}
				now := time.Unix(0, int64(step.second*1000)*1e6)
				if s = build(s, in, now); listed(s) != step.want {
					t.Fatalf("at %v s: got %q, want %q", step.second, listed(s), step.want)
				}
				if !s.Expires.IsZero() && !s.Expires.After(now) {
					t.Fatalf("at %v s the snapshot has already expired", step.second)
				}
			}
		})
	}
}

func TestSettledPoolSaysWhyItHasNoHealthySlot(t *testing.T) {
	without := func(kind rdma.FileKind) rdma.Host {
		h := host("A")
		h.Devices[0].Files = slices.DeleteFunc(h.Devices[0].Files, func(f rdma.File) bool { return f.Kind == kind })
		return h
	}
	for _, c := range []struct {
		host         rdma.Host
		config, want string
	}{
		{host(""), "", "no RDMA device was found"},
		{host("I"), `"health": {}`, "mlx5_0 port 1 is INIT: is a subnet manager running?"},
		{host("A"), `"health": {"minActiveDevices": 2}`, "lower minActiveDevices"},
		{host("A"), `"rdmaHcaMax": 0`, "rdmaHcaMax is 0"},
		{host("AAAA"), `"selectors": {"ifNames": "mlx5_3"}`, `pool: mlx5_3: ifNames wants "mlx5_3", but it has none (mlx5_3 is the RDMA`},
		{rdma.Host{Devices: host("A").Devices, Exclusive: true}, "", "rdma system set netns shared"},
		{without(rdma.Uverbs), `"deviceFiles": "umad"`, "modprobe -a ib_uverbs"},
		{without(rdma.RDMACM), "", "modprobe -a rdma_ucm"},
		{without(rdma.Umad), `"deviceFiles": ["uverbs", "umad"]`, "modprobe -a ib_umad"},
		{without(rdma.Umad), "", ""},
		{without(rdma.Issm), `"deviceFiles": ["uverbs", "issm"]`, ""},
		{host(strings.Repeat("A", 40)), `"env": {"A": "` + strings.Repeat("{ports}", 500) + `"}`, "A would pass the limit of 128 KiB"},
		{host("AAA"), perDevice + `"rdmaHcaMax": 100000`, "the largest rdmaHcaMax that fits is 61270"},
	} {
		p := settle(Input{Config: parse(t, ib(c.config)), Host: c.host}).Pools[0]
		if healthy, _ := slot.Count(p.Slots); !strings.Contains(p.MainProblem().Message()+": "+p.NearMatches(), c.want) || (healthy > 0) != (c.want == "") {
			t.Errorf("%s: %d healthy, and %q, want %q", c.config, healthy, p.MainProblem().Message()+p.NearMatches(), c.want)
		}
	}
}

func TestListStaysWithinTheLimitAsDevicesComeAndGo(t *testing.T) {
	var s *Snapshot
	in := Input{Config: parse(t, ib(perDevice+`"rdmaHcaMax": 80000`))}
	for i, step := range []struct {
		host    string
		healthy int
	}{{"AA", 160_000}, {"AAA", 0}, {"-AA", 160_000}, {"---AA", 160_000}} {
		in.Host = host(step.host)
		s = build(s, in, time.Unix(0, int64(i)))
		if healthy, _ := slot.Count(s.Pools[0].Slots); healthy != step.healthy || !slot.Fits(s.Pools[0].Slots) {
			t.Errorf("with %s: %v", step.host, s.Pools[0].Slots)
		}
	}
}

func TestHeldIDsStayListedOnlyWithHints(t *testing.T) {
	gone := slot.Range{Prefix: "k2-", First: 1, End: 2, NUMANode: 1}
	held := map[string][]slot.Range{"rdma/ib": {{Prefix: "k0-", End: 1}, gone, gone, {First: 7, End: 8, NUMANode: slot.NoNUMANode}}}
	for config, want := range map[string]string{perDevice + hints: "k0-0@0 k0-1@0 k2-1!@1 7!@0", perDevice: "k0-0 k0-1"} {
		if got := listed(settle(Input{Config: parse(t, ib(config)), Host: host("A"), Held: held})); got != want {
			t.Errorf("%s: got %q, want %q", config, got, want)
		}
	}
}

func TestSoftwareDeviceWithARenamedNetdevIsNotLost(t *testing.T) {
	in := Input{Config: parse(t, ib(`"selectors": {"kinds": "software"}, "health": {"minActiveDevices": "all"}`))}
	var s *Snapshot
	for _, key := range []string{"rxe-eth0", "rxe-ens1"} {
		in.Host = host("A")
		in.Host.Devices[0].Kind, in.Host.Devices[0].Key = rdma.Software, key
		if s = build(s, in, time.Unix(0, 0)); listed(s) != "0 1" {
			t.Errorf("as %s: %s", key, s.Pools[0].MainProblem())
		}
	}
}

func TestUnknownNUMANodeGivesNoHints(t *testing.T) {
	h := host("AA")
	h.Devices[1].NUMANode = -1
	s := settle(Input{Config: parse(t, ib(perDevice+hints)), Host: h})
	if got := listed(s); strings.Contains(got, "@") || len(s.Pools[0].Warnings) != 1 {
		t.Errorf("got %s, and the warnings %q", got, s.Pools[0].Warnings)
	}
}

func TestFirstEntryThatFitsTheNodeWins(t *testing.T) {
	c := parse(t, ib(`"rdmaHcaMax": 1, "nodeSelector": {"a": "x", "b": ""}`)+","+ib(`"nodeSelector": {"a": "x"}`)+","+ib(`"resourceName": "everywhere"`))
	for _, node := range []struct {
		labels map[string]string
		want   string
	}{
		{nil, "no pool no_labels"},
		{map[string]string{}, "no pool other_nodes"},
		{map[string]string{"a": "x"}, "0 1"},
		{map[string]string{"a": "x", "b": ""}, "0"},
	} {
		s := settle(Input{Config: c, Host: host("A"), Labels: node.labels})
		got := listed(s)
		for _, absent := range s.Absent {
			got += " " + string(absent.Cause)
		}
		if got != node.want || s.Pool("rdma/everywhere") == nil {
			t.Errorf("with %v: got %s, want %s", node.labels, got, node.want)
		}
	}
	serving := settle(Input{Config: parse(t, ib("")), Host: host("A")})
	if got := listed(build(serving, Input{Config: c, Host: host("A")}, time.Unix(1, 0))); got != "0 1" {
		t.Errorf("a pool that waits for labels after a reload lists %q", got)
	}
}

func TestGrants(t *testing.T) {
	const narrow = `"envPresets": ["nccl", "ucx"], "deviceFiles": ["uverbs", "rdma_cm"]`
	in := Input{Config: parse(t, ib(perDevice+narrow)+","+ib(`"resourceName": "a.b-c"`)), Host: host("--A-------A")}
	s := settle(in)

	got, err := s.Pools[0].Allocate([]string{"k10-1", "k2-0", "k10-0"})
	want := map[string]string{"RDMA_DEVICES_RDMA_IB": "mlx5_2,mlx5_10", "NCCL_IB_HCA": "=mlx5_2:1,mlx5_10:1", "UCX_NET_DEVICES": "mlx5_2:1,mlx5_10:1,lo"}
	want["RDMA_NCCL_LIST_RDMA_IB"], want["RDMA_UCX_LIST_RDMA_IB"] = want["NCCL_IB_HCA"], want["UCX_NET_DEVICES"]
	if err != nil || !cmp.Equal(got.Env, want) || fmt.Sprint(got.Files) != "[rdma_cm uverbs2 uverbs10]" {
		t.Errorf("perDevice: %v %v %v", got.Env, got.Files, err)
	}
	got, err = s.Pools[1].Allocate([]string{"1"})
	if err != nil || fmt.Sprint(got.Env, got.Files) != "map[RDMA_DEVICES_RDMA_A_B_C:mlx5_2,mlx5_10] [rdma_cm uverbs2 uverbs10]" {
		t.Errorf("allDevices: %v %v %v", got.Env, got.Files, err)
	}

	in.Host = host("--A")
	s = build(s, in, time.Unix(1, 0))
	in.Host = host("")
	for _, c := range []struct {
		pool     *Pool
		id, want string
	}{
		{s.Pools[0], "k10-0", "is gone"}, {s.Pools[0], "k2-2", "unknown slot"}, {s.Pools[0], "0", "unknown slot"},
		{s.Pools[1], "01", "unknown slot"}, {s.Pools[1], "+1", "unknown slot"}, {s.Pools[1], "", "unknown slot"},
		{build(s, in, time.Unix(2, 0)).Pools[1], "0", "the pool's devices are gone"},
	} {
		if _, err := c.pool.Allocate([]string{c.id}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("slot %q: got %v, want %q", c.id, err, c.want)
		}
	}
}

func TestPresetsAndEnvShareOneMechanism(t *testing.T) {
	c := parse(t, ib(`"envPresets": ["nvshmem", "mooncake", "ucx"], "env": {"UCX_NET_DEVICES": "{ports},lo", "JSON": "{\"a\": \"{devices}\"}", "N": 3}`))
	got, _ := settle(Input{Config: c, Host: host("AA")}).Pools[0].Allocate([]string{"0"})
	if diff := cmp.Diff(map[string]string{
		"RDMA_DEVICES_RDMA_IB": "mlx5_0,mlx5_1", "NVSHMEM_HCA_LIST": "mlx5_0:1,mlx5_1:1", "MC_TE_FILTERS": "mlx5_0,mlx5_1",
		"UCX_NET_DEVICES": "mlx5_0:1,mlx5_1:1,lo", "JSON": `{"a": "mlx5_0,mlx5_1"}`, "N": "3",
		"RDMA_NVSHMEM_LIST_RDMA_IB": "mlx5_0:1,mlx5_1:1", "RDMA_MOONCAKE_LIST_RDMA_IB": "mlx5_0,mlx5_1", "RDMA_UCX_LIST_RDMA_IB": "mlx5_0:1,mlx5_1:1,lo",
	}, got.Env); diff != "" {
		t.Error(diff)
	}
}

func TestWarnings(t *testing.T) {
	with := func(states string, change func(*rdma.Host)) rdma.Host {
		h := host(states)
		change(&h)
		return h
	}
	const nccl = `"envPresets": "nccl"`
	for _, c := range []struct {
		host         rdma.Host
		config, want string
	}{
		{host("AS"), "", "mlx5_1 port 1 runs at 100 Gb/s, and other adapters of its board at 400"},
		{with("AS", func(h *rdma.Host) { h.Devices[1].BoardID = "storage" }), "", ""},
		{host(strings.Repeat("A", 32)), nccl, ""},
		{host(strings.Repeat("A", 33)), nccl, "NCCL ignores all after the first 32"},
		{with("AA", func(h *rdma.Host) { h.Devices[1].Ports[0].LinkLayer = rdma.Ethernet }), nccl, "mixes InfiniBand and Ethernet"},
		{with("A", func(h *rdma.Host) { h.Devices[0].Ports[0].RawEthernet = true }), `"selectors": {"rdmaDevices": "mlx5_0"}`, "raw Ethernet only"},
		{rdma.Host{PlainNICs: []rdma.NIC{{Names: []string{"ens1", "bond0"}, Driver: "bnxt_en"}}}, `"selectors": {"ifNames": "bond0"}`, `bond0 has no RDMA device: load its RDMA driver with "modprobe bnxt_re"`},
	} {
		got := strings.Join(settle(Input{Config: parse(t, ib(c.config)), Host: c.host}).Pools[0].Warnings, "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAdviceIsAboutTheDeviceThatIsMissing(t *testing.T) {
	in := Input{Config: parse(t, ib(`"health": {"minActiveDevices": 2}`)), Host: host("AA")}
	s := settle(in)
	in.Host = host("AA")
	in.Host.Devices[1].PCI.Vendor = "other"
	if p := build(s, in, time.Unix(1, 0)).Pools[0].MainProblem(); p.Cause != TooFewDevices || !strings.Contains(p.Message(), "mlx5_1 has left the pool: vendors wants") {
		t.Errorf("got %s: %s", p.Cause, p.Message())
	}
}

func TestDevicesWithAGoodPortArePreferredWithoutAHealthRule(t *testing.T) {
	p := settle(Input{Config: parse(t, ib(perDevice+`"health": false`)), Host: host("DAD")}).Pools[0]
	if got := fmt.Sprint(p.Prefer([]string{"k0-0", "k0-1", "k1-0", "k1-1", "k2-0"}, nil, 3)); got != "[k1-0 k1-1 k0-0]" {
		t.Errorf("got %s", got)
	}
}

func TestPoolsPastTheNodesLimitOnSlotsAreRefused(t *testing.T) {
	var entries []string
	for i := range 20 {
		entries = append(entries, ib(fmt.Sprintf(perDevice+`"resourceName": "p%d", "rdmaHcaMax": 80000`, i)))
	}
	pools := settle(Input{Config: parse(t, strings.Join(entries, ",")), Host: host("AA")}).Pools
	if pools[17].MainProblem().Cause != "" || pools[18].MainProblem().Cause != TooManySlots || len(pools[18].Slots) > 0 {
		t.Errorf("got %q and %q", pools[17].MainProblem(), pools[18].MainProblem())
	}
}

// BenchmarkVeryLargeInput shows that held IDs and preferences are not quadratic.
func BenchmarkVeryLargeInput(b *testing.B) {
	const n = 80_000
	in := Input{Config: parse(b, ib(perDevice+hints+`"rdmaHcaMax": 60000`)), Host: host("A"), Held: map[string][]slot.Range{}}
	var ids []string
	for i := range n {
		in.Held["rdma/ib"] = append(in.Held["rdma/ib"], slot.Range{Prefix: "k9-", First: i, End: i + 1})
		ids = append(ids, fmt.Sprint("k0-", i))
	}
	for b.Loop() {
		settle(in).Pools[0].Prefer(ids, nil, 50_000)
	}
}

func TestDeviceThatIsNotFullyKnownIsNeededUnlessItIsRuledOut(t *testing.T) {
	for vendor, want := range map[string]string{"": "0! 1!", "15b3": "0! 1!", "8086": "0 1"} {
		h := host("AA")
		h.Devices[1].Unidentified, h.Devices[1].PCI.Vendor = true, vendor
		if got := listed(settle(Input{Config: parse(t, ib(all)), Host: h})); got != want {
			t.Errorf("with the vendor %q: got %s, want %s", vendor, got, want)
		}
	}
}

func TestDoubtAboutAnExcludedNameKeepsTheDeviceOut(t *testing.T) {
	const exclude = `"exclude": {"ifNames": "storage"}`
	in := Input{Config: parse(t, ib(exclude+`, "resourceName": "old"`)), Host: host("AA")}
	in.Host.Devices[1].Netdevs = []rdma.Netdev{{Name: "storage", Role: rdma.Own}}
	s := settle(in)
	in = Input{Config: parse(t, ib(exclude)), Host: host("AA")}
	if members := build(s, in, time.Unix(61, 0)).Pools[0].Members; len(members) != 1 {
		t.Errorf("a renamed pool has %d members", len(members))
	}
	in.Host.AltNamesUnknown = true
	if members := settle(in).Pools[0].Members; len(members) > 0 {
		t.Errorf("before alternative names are known, the pool has %d members", len(members))
	}
}

func TestNewAdapterIsNoProblemWhileItHasTimeToAnswer(t *testing.T) {
	h := host("AU")
	h.Devices[1].Unanswered, h.Devices[1].Pending = false, true
	for _, h.Devices[1].Unidentified = range []bool{true, false} {
		troubles := build(nil, Input{Config: parse(t, ib("")), Host: h}, time.Unix(1, 0)).Pools[0].DeviceProblems
		if len(troubles) != 1 || troubles[0].Cause.Meaning().Reason != "" {
			t.Errorf("got %+v", troubles)
		}
	}
}

func TestEveryCauseHasARow(t *testing.T) {
	source, err := os.ReadFile("cause.go")
	rig.Must(t, err)
	causes := regexp.MustCompile(`Cause = "(\w+)"`).FindAllSubmatch(source, -1)
	for _, cause := range causes {
		if _, ok := meanings[Cause(cause[1])]; !ok {
			t.Errorf("%s has no row", cause[1])
		}
	}
	if len(causes) != len(meanings) {
		t.Errorf("found %d causes for %d rows", len(causes), len(meanings))
	}
}
