package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const withholds = `"withholdUplink": true, "health": {"gracePeriodSeconds": 0}, `

// roceHost has an Ethernet adapter mlx5_N, with the interface ethN, for each state. Its default routes
// leave by these interfaces, and the first is the best.
func roceHost(states []rdma.State, routes ...string) (h rdma.Host) {
	for n, state := range states {
		d := device(n, state)
		d.Ports[0].LinkLayer = rdma.Ethernet
		d.Netdevs = []rdma.Netdev{{Name: fmt.Sprint("eth", n), Role: rdma.Own, LinkLayer: rdma.Ethernet, Address: "02:00"}}
		h.Devices = append(h.Devices, d)
	}
	for metric, netdev := range slices.Backward(routes) {
		h.DefaultRoutes = append(h.DefaultRoutes, rdma.DefaultRoute{Netdev: netdev, Metric: metric})
	}
	return h
}

func active(n int) []rdma.State { return slices.Repeat([]rdma.State{rdma.Active}, n) }

func memberNames(s *Snapshot) string { return Expand("{devices}", s.Pools[0].Members) }

// expectNoFaultOfTheNode fails for anything that would make RDMAHealthy False.
func expectNoFaultOfTheNode(t *testing.T, s *Snapshot) {
	t.Helper()
	p := s.Pools[0]
	problems := append([]Problem{p.MainProblem()}, p.OtherProblems...)
	for _, trouble := range p.DeviceProblems {
		if trouble.Needed {
			problems = append(problems, trouble.Problem)
		}
	}
	for _, problem := range problems {
		if meaning := problem.Cause.Meaning(); meaning.Reason != "" && !meaning.OfConfig {
			t.Error("the node is blamed:", problem)
		}
	}
}

func TestWhichAdapterIsTheUplink(t *testing.T) {
	stack := func(upper string, lowers ...int) func(*rdma.Host) {
		return func(h *rdma.Host) {
			for _, n := range lowers {
				h.Devices[n].Netdevs = append(h.Devices[n].Netdevs, rdma.Netdev{Name: upper, Role: rdma.Upper, LinkLayer: rdma.Ethernet})
			}
		}
	}
	const every = "mlx5_0,mlx5_1,mlx5_2"
	for name, c := range map[string]struct {
		routes  []string
		change  func(*rdma.Host)
		members string
	}{
		"its own interface":                {routes: []string{"eth1"}, members: "mlx5_0,mlx5_2"},
		"a VLAN":                           {routes: []string{"vlan7"}, change: stack("vlan7", 0), members: "mlx5_1,mlx5_2"},
		"a bond of two adapters":           {routes: []string{"bond0"}, change: stack("bond0", 0, 1), members: "mlx5_2"},
		"two routes on one adapter":        {routes: []string{"eth0", "vlan7"}, change: stack("vlan7", 0), members: "mlx5_1,mlx5_2"},
		"a spare route on another card":    {routes: []string{"eth0", "usb0"}, members: "mlx5_1,mlx5_2"},
		"only a spare route on a rail":     {routes: []string{"eno1", "eth0"}, members: every},
		"routes on several adapters":       {routes: []string{"eth0", "eth1"}, members: every},
		"a route that cannot be traced":    {routes: []string{"br-ex"}, members: every},
		"equal routes, one on an adapter":  {routes: []string{"eth0", "eno1"}, change: func(h *rdma.Host) { h.DefaultRoutes[0].Metric = 0 }, members: "mlx5_1,mlx5_2"},
		"no route":                         {members: every},
		"a software device":                {routes: []string{"eth0"}, change: func(h *rdma.Host) { h.Devices[0].Kind = rdma.Software }, members: every},
		"IPoIB on an adapter's other port": {routes: []string{"eth0"}, change: func(h *rdma.Host) { h.Devices[0].Netdevs[0].LinkLayer = rdma.InfiniBand }, members: every},
		"the same name in a pod":           {routes: []string{"eth0"}, change: func(h *rdma.Host) { h.DefaultRoutes[0].HardwareAddress = "02:99" }, members: every},
		"an uplink that lacks its file":    {routes: []string{"eth0"}, change: func(h *rdma.Host) { h.Devices[0].Files = nil }, members: "mlx5_1,mlx5_2"},
	} {
		t.Run(name, func(t *testing.T) {
			h := roceHost(active(3), c.routes...)
			if c.change != nil {
				c.change(&h)
			}
			s := settle(Input{Config: parse(t, ib(withholds+`"selectors": {"rdmaDevices": "*"}`)), Host: h})
			if got := memberNames(s); got != c.members {
				t.Errorf("the members are %s, want %s", got, c.members)
			}
			expectNoFaultOfTheNode(t, s)
		})
	}
}

func TestWithoutTheKeyTheUplinkIsGrantedWithANote(t *testing.T) {
	s := settle(Input{Config: parse(t, ib("")), Host: roceHost(active(2), "eth0")})
	verdicts := s.Pools[0].Verdicts
	if memberNames(s) != "mlx5_0,mlx5_1" || !strings.Contains(verdicts[0].Reason, "uplink") || strings.Contains(verdicts[1].Reason, "uplink") {
		t.Errorf("got %+v", verdicts)
	}
}

func TestExplainTellsWhyNoAdapterIsWithheld(t *testing.T) {
	verdicts := settle(Input{Config: parse(t, ib(withholds)), Host: roceHost(active(3), "eth0", "eth1")}).Pools[0].Verdicts
	if !strings.Contains(verdicts[0].Reason, "takes them for rails") || strings.Contains(verdicts[2].Reason, "rails") {
		t.Errorf("got %+v", verdicts)
	}
}

func TestARuleThatCountedTheUplinkSaysSo(t *testing.T) {
	p := settle(Input{Config: parse(t, ib(withholds+`"health": {"minActiveDevices": 3}`)), Host: roceHost(active(3), "eth0")}).Pools[0]
	if got := p.MainProblem().Message(); !strings.Contains(got, "the node's uplink does not count") {
		t.Error("got", got)
	}
}

func TestTheUplinkIsFoundOnceInEachBoot(t *testing.T) {
	renamed := roceHost(active(2), "mgmt")
	renamed.Devices[0].Netdevs[0].Name = "mgmt"
	type scan struct {
		host    rdma.Host
		members string
	}
	for name, scans := range map[string][]scan{
		"the route fails over to a rail": {{roceHost(active(2), "eth0"), "mlx5_1"}, {roceHost(active(2), "eth1"), "mlx5_1"}, {roceHost(active(2)), "mlx5_1"}},
		"from a card with no RDMA":       {{roceHost(active(2), "eno1"), "mlx5_0,mlx5_1"}, {roceHost(active(2), "eth1"), "mlx5_0,mlx5_1"}},
		"its interface is renamed":       {{roceHost(active(2), "eth0"), "mlx5_1"}, {renamed, "mlx5_1"}},
		"its RDMA driver loads late":     {{roceHost(active(1), "eth1"), "mlx5_0"}, {roceHost(active(2), "eth1"), "mlx5_0"}},
		"the first route comes late":     {{roceHost(active(2)), "mlx5_0,mlx5_1"}, {roceHost(active(2), "eth0"), "mlx5_1"}},
		"it goes away":                   {{roceHost(active(2), "eth1"), "mlx5_0"}, {roceHost(active(1)), "mlx5_0"}},
		"rails come one after another":   {{roceHost(active(1), "eth0", "eth1"), ""}, {roceHost(active(2), "eth0", "eth1"), "mlx5_0,mlx5_1"}},
	} {
		t.Run(name, func(t *testing.T) {
			var s *Snapshot
			in := Input{Config: parse(t, ib(withholds))}
			for i, scan := range scans {
				in.Host = scan.host
				if s = build(s, in, time.Unix(int64(i), 0)); memberNames(s) != scan.members {
					t.Errorf("after scan %d the members are %s, want %s", i, memberNames(s), scan.members)
				}
				expectNoFaultOfTheNode(t, s)
			}
			in.Memory, in.Host = s.Memory.AfterReboot(), roceHost(active(2), "eth1")
			if s = settle(in); memberNames(s) != "mlx5_0" {
				t.Error("after a reboot the members are", memberNames(s))
			}
			expectNoFaultOfTheNode(t, s)
		})
	}
}

func TestRailsWithDefaultRoutesStayWhileOneIsAway(t *testing.T) {
	in := Input{Config: parse(t, ib(withholds)), Host: roceHost(active(2), "eth0", "eth1")}
	before := settle(in)
	in.Host.Devices = in.Host.Devices[:1]
	if got := memberNames(build(before, in, time.Unix(1, 0))); got != "mlx5_0" {
		t.Error("the members are", got)
	}
}

func TestAPoolWaitsForARouteOnlyInTheHostsFirstTwoMinutes(t *testing.T) {
	boot := time.Unix(1000, 0)
	in := Input{Config: parse(t, ib(withholds)), Host: roceHost(active(2)), BootTime: boot}
	waiting := build(nil, in, boot.Add(119*time.Second))
	p := waiting.Pools[0]
	if len(p.Members) > 0 || !p.FollowsRoutes() || !p.DeviceProblems[0].Cause.Meaning().Blocks || !waiting.Expires.Equal(boot.Add(2*time.Minute)) {
		t.Errorf("while it boots: members %s, problems %v, until %v", memberNames(waiting), p.DeviceProblems, waiting.Expires)
	}
	expectNoFaultOfTheNode(t, waiting)
	if got := memberNames(build(waiting, in, waiting.Expires)); got != "mlx5_0,mlx5_1" {
		t.Error("after two minutes the members are", got)
	}
	in.Host.RoutesUnknown = true
	if got := memberNames(build(nil, in, boot.Add(time.Hour))); got != "" {
		t.Error("before netlink has answered the members are", got)
	}
	in.Host = roceHost(active(2), "eth0")
	if got := memberNames(build(waiting, in, boot)); got != "mlx5_1" {
		t.Error("with a route the members are", got)
	}
	in.Host = host("A")
	in.Host.Devices = append(in.Host.Devices, roceHost(active(2)).Devices[1])
	if got := memberNames(build(nil, in, boot)); got != "mlx5_0" {
		t.Error("beside an Ethernet adapter, InfiniBand waits too: the members are", got)
	}
}

func TestAPoolWithOnlyTheUplinkIsNoFaultOfTheNode(t *testing.T) {
	for _, states := range [][]rdma.State{{rdma.Active}, {rdma.Active, rdma.Down}} {
		s := settle(Input{Config: parse(t, ib(withholds)), Host: roceHost(states, "eth0")})
		if got := s.Pools[0].MainProblem().Message(); !strings.Contains(got, `mlx5_0, is the node's uplink: connect another adapter, or remove "withholdUplink"`) {
			t.Errorf("with the ports %v the problem is %q", states, got)
		}
		expectNoFaultOfTheNode(t, s)
	}
}

func TestTheUplinkDoesNotStandInForADeadRail(t *testing.T) {
	in := Input{Config: parse(t, ib(withholds)), Host: roceHost(active(2), "eth0")}
	before := settle(in)
	in.Host.Devices[1].Ports[0].State = rdma.Down
	p := build(before, in, time.Unix(1, 0)).Pools[0]
	if !strings.Contains(p.MainProblem().Message(), "mlx5_1 port 1 is DOWN") || !p.DeviceProblems[0].Needed {
		t.Errorf("got %v and %v", p.MainProblem(), p.DeviceProblems)
	}
}

func TestWhileAHostBootsTheOrderOfItsRoutesDoesNotChooseTheUplink(t *testing.T) {
	rail := rdma.DefaultRoute{Netdev: "eth1", Metric: 200}
	railByIPv6 := rdma.DefaultRoute{Netdev: "eth1", Metric: 1024, IPv6: true}
	management := rdma.DefaultRoute{Netdev: "eth0", Metric: 100}
	spare := rdma.DefaultRoute{Netdev: "usb0", Metric: 900}
	for name, c := range map[string]struct {
		first   rdma.DefaultRoute
		then    []rdma.DefaultRoute
		second  int64
		members string
	}{
		"IPv4 comes after IPv6":       {first: railByIPv6, then: []rdma.DefaultRoute{management}, members: "mlx5_1"},
		"the best route comes last":   {first: spare, then: []rdma.DefaultRoute{management, spare}, members: "mlx5_1"},
		"several adapters get one":    {first: rail, then: []rdma.DefaultRoute{management, rail}, members: "mlx5_0,mlx5_1"},
		"the route moves":             {first: management, then: []rdma.DefaultRoute{rail, spare}, members: "mlx5_1"},
		"only IPv6 is left":           {first: management, then: []rdma.DefaultRoute{railByIPv6}, members: "mlx5_1"},
		"a route comes after booting": {first: management, then: []rdma.DefaultRoute{management, rail}, second: 120, members: "mlx5_1"},
	} {
		in := Input{Config: parse(t, ib(withholds)), Host: roceHost(active(2)), BootTime: time.Unix(0, 0)}
		in.Host.DefaultRoutes = []rdma.DefaultRoute{c.first}
		s := build(nil, in, time.Unix(0, 0))
		in.Host.DefaultRoutes = c.then
		if s = build(s, in, time.Unix(c.second, 0)); memberNames(s) != c.members {
			t.Errorf("%s: the members are %s, want %s", name, memberNames(s), c.members)
		}
		expectNoFaultOfTheNode(t, s)
	}
}

func TestAfterARebootOnlyRailsAreMissed(t *testing.T) {
	withUplink, withoutRail, withoutUplink := roceHost(active(3), "eth0"), roceHost(active(2), "eth0"), roceHost(active(3), "eth0")
	withoutUplink.Devices = withoutUplink.Devices[1:]
	for name, c := range map[string]struct {
		keysBefore string
		now        rdma.Host
		isMissed   bool
	}{
		"the uplink was a member":           {now: withUplink},
		"and a rail is gone":                {now: withoutRail, isMissed: true},
		"the uplink was withheld":           {keysBefore: withholds, now: withUplink},
		"and a rail did not come back":      {keysBefore: withholds, now: withoutRail, isMissed: true},
		"and its RDMA driver is not loaded": {keysBefore: withholds, now: withoutUplink},
	} {
		before := settle(Input{Config: parse(t, ib(c.keysBefore)), Host: withUplink})
		in := Input{Config: parse(t, ib(withholds)), Host: c.now, Memory: before.Memory.AfterReboot()}
		in.Memory = settle(in).Memory // a second scan must not count the uplink again
		if notices := settle(in).Pools[0].OtherProblems; (len(notices) > 0) != c.isMissed {
			t.Errorf("%s: got %v", name, notices)
		}
	}
}

// savedByLastRelease drops what a release without withholdUplink does not save.
func savedByLastRelease(m Memory) Memory {
	m.Uplink, m.Pools = uplink{}, maps.Clone(m.Pools)
	for resource, p := range m.Pools {
		p.Uplink = uplinkMemory{}
		m.Pools[resource] = p
	}
	return m
}

func TestAnUpgradeDoesNotEmptyAPoolThatWasServedWithTheUplink(t *testing.T) {
	thisRelease := func(m Memory) Memory { return m }
	afterReboot := func(m Memory) Memory { return savedByLastRelease(m).AfterReboot() }
	for name, c := range map[string]struct {
		states           []rdma.State
		keys             string
		saved            func(Memory) Memory
		hasPeer, keepsIt bool
	}{
		"its only adapter":              {states: active(1), saved: savedByLastRelease, hasPeer: true, keepsIt: true},
		"the older one has stopped":     {states: active(1), saved: savedByLastRelease, keepsIt: true},
		"the node has rebooted":         {states: active(1), saved: afterReboot, keepsIt: true},
		"the other has no cable":        {states: []rdma.State{rdma.Active, rdma.Down}, saved: savedByLastRelease, keepsIt: true},
		"its rule needs the uplink":     {states: active(2), keys: `"health": {"minActiveDevices": 2}`, saved: savedByLastRelease, keepsIt: true},
		"a rail is left":                {states: active(2), saved: savedByLastRelease, hasPeer: true},
		"a peer serves without the key": {states: active(1), saved: thisRelease, hasPeer: true, keepsIt: true},
		"an edit has added the key":     {states: active(1), saved: thisRelease},
		"a new node":                    {states: active(1), saved: func(Memory) Memory { return Memory{} }, hasPeer: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := roceHost(c.states, "eth0")
			older := settle(Input{Config: parse(t, ib(c.keys)), Host: h})
			in := Input{Config: parse(t, ib(withholds+c.keys)), Host: h, Memory: c.saved(older.Memory), HasPeer: c.hasPeer}
			expect := func(when string, s *Snapshot, keepsIt bool) {
				t.Helper()
				blocks := slices.ContainsFunc(s.Pools[0].OtherProblems, func(p Problem) bool { return p.Cause.Meaning().Blocks })
				if has := strings.Contains(memberNames(s), "mlx5_0"); has != keepsIt || blocks != keepsIt {
					t.Errorf("%s: the members are %s, with the problems %v", when, memberNames(s), s.Pools[0].OtherProblems)
				}
				expectNoFaultOfTheNode(t, s)
			}
			s := settle(in)
			expect("at first", s, c.keepsIt)
			in.Memory, in.HasPeer = s.Memory, !c.hasPeer
			expect("once a peer has gone or come", settle(in), c.keepsIt)

			booting := Input{Config: in.Config, Host: roceHost(c.states), Memory: s.Memory.AfterReboot(), BootTime: time.Unix(0, 0)}
			in.Memory = build(nil, booting, time.Unix(1, 0)).Memory
			expect("after a reboot", settle(in), c.keepsIt)

			in.Memory, in.HasPeer = s.Memory.Accepting(h), true
			expect("after SIGHUP", settle(in), false)
		})
	}
}

func TestAnUplinkThatWasGrantedOnlyForLackOfARouteIsWithheldOnceThereIsOne(t *testing.T) {
	in := Input{Config: parse(t, ib(withholds)), Host: roceHost(active(1))}
	before := settle(in)
	in.Host = roceHost(active(1), "eth0")
	if got := memberNames(build(before, in, time.Unix(1, 0))); got != "" {
		t.Error("the members are", got)
	}
}

func TestRunningPodsRestartWithoutNewOnesGettingTheUplink(t *testing.T) {
	// filesOf returns what the runtime finds behind a grant's CDI names.
	filesOf := func(p *Pool, g grant.Record) (files []string) {
		for _, defined := range p.Definitions() {
			if slices.Contains(g.DeviceNames, defined.Name) {
				files = append(files, defined.Files...)
			}
		}
		return files
	}
	for name, c := range map[string]struct {
		states            []rdma.State
		keys, slot, files string
	}{
		"its only adapter":       {states: active(1), slot: "0", files: "uverbs0"},
		"the other has no cable": {states: []rdma.State{rdma.Active, rdma.Down}, slot: "0", files: "uverbs0 uverbs1"},
		"new pods have the name": {states: active(2), slot: "0", files: "uverbs1"},
		"a name of its own":      {states: active(2), keys: perDevice, slot: "k0-0", files: "uverbs0"},
	} {
		keys := c.keys + `"deviceFiles": "uverbs", "envPresets": "nccl"`
		in := Input{Config: parse(t, ib(keys)), Host: roceHost(c.states, "eth0"), UseCDI: true}
		before := settle(in)
		granted, err := before.Pools[0].Allocate([]string{c.slot})
		rig.Must(t, err)
		in.Config, in.Memory = parse(t, ib(withholds+keys)), before.Memory
		p := settle(in).Pools[0]
		for _, useCDI := range []bool{false, true} {
			if refusal := p.CheckStart(replayOf(granted, useCDI)); refusal.Cause != "" {
				t.Errorf("%s: with CDI %t: %s", name, useCDI, refusal.Message())
			}
		}
		if got := strings.Join(filesOf(p, granted), " "); got != c.files {
			t.Errorf("%s: its CDI name gives %q, want %q", name, got, c.files)
		}
	}
}

func TestThePoolsCDINameDoesNotFallBackToTheUplink(t *testing.T) {
	deadRail := roceHost([]rdma.State{rdma.Active, rdma.Down}, "eth0")
	granted := settle(Input{Config: parse(t, ib("")), Host: roceHost(active(2), "eth0")})
	in := Input{Config: parse(t, ib(withholds)), Host: roceHost(active(2), "eth0"), Memory: granted.Memory}
	withRail := settle(in).Memory
	for name, later := range map[string]Input{
		"the rail is lost":          {Host: roceHost(active(1), "eth0"), Memory: withRail},
		"its loss is accepted":      {Host: roceHost(active(1), "eth0"), Memory: Memory{Pools: map[string]poolMemory{"rdma/ib": {Uplink: withRail.Pools["rdma/ib"].Uplink}}}},
		"it is down":                {Host: deadRail, Memory: withRail},
		"it is down since a reboot": {Host: deadRail, Memory: withRail.AfterReboot()},
		"it is down on a new node":  {Host: deadRail},
	} {
		later.Config = in.Config
		for _, g := range settle(later).Pools[0].Definitions() {
			if g.Name == grant.DeviceKind+"=rdma_ib" && slices.Contains(g.Files, "uverbs0") {
				t.Errorf("%s: the name gives %v", name, g.Files)
			}
		}
	}
}

// kubelet can give a new pod the slot of an ended one, while the pool's name still has the uplink for older pods.
func TestAPodThatNeverHadTheUplinkDoesNotStartWithIt(t *testing.T) {
	in := Input{Config: parse(t, ib("")), Host: roceHost([]rdma.State{rdma.Active, rdma.Down}, "eth0"), UseCDI: true}
	in.Memory = settle(in).Memory
	in.Config = parse(t, ib(withholds))
	p := settle(in).Pools[0]
	granted, err := p.Allocate([]string{"0"})
	rig.Must(t, err)
	if refusal := p.CheckStart(replayOf(granted, true)); !strings.Contains(refusal.Message(), "now gives the node's uplink") {
		t.Error("the start gives", refusal)
	}
}
