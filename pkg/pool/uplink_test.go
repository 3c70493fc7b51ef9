package pool

import (
	"maps"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// In these hosts mlx5_0 is the uplink.
var (
	onlyUplink       = routed(activeHost(1, roce), "eth0")
	uplinkAndAnother = routed(activeHost(2, roce), "eth0")
	uplinkAndOneDown = routed(hostWith(active("mlx5_0", roce), down("mlx5_1", roce)), "eth0")
)

func TestAVerdictTellsWhyAnAdapterWithADefaultRouteIsInThePool(t *testing.T) {
	const plain = "matches vendors 15b3"
	for _, c := range []struct {
		name, keys  string
		host        rdma.Host
		wantReasons []string
	}{
		{
			name: "the pool lacks the key", host: uplinkAndAnother,
			wantReasons: []string{plain + grantedUplinkRemark, plain},
		},
		{
			name: "several adapters have a route", keys: withholds, host: routed(activeHost(3, roce), "eth0", "eth1"),
			wantReasons: []string{plain + severalRoutesRemark, plain + severalRoutesRemark, plain},
		},
	} {
		p := settledPool(t, c.keys, c.host)
		var reasons []string
		for _, verdict := range p.Verdicts {
			reasons = append(reasons, verdict.Reason)
		}
		expect(t, c.name+": the reasons", reasons, c.wantReasons)
		expect(t, c.name+": the number of members", len(p.Members), len(c.host.Devices))
	}
}

func TestAPoolWaitsForARouteOnlyInTheHostsFirstTwoMinutes(t *testing.T) {
	withoutNetlink := activeHost(2, roce)
	withoutNetlink.RoutesUnknown = true
	for _, c := range []struct {
		name              string
		host              rdma.Host
		secondsAfterBoot  float64
		wantMembers       []string
		wantCauses        []Cause
		wantFollowsRoutes bool
	}{
		{
			name: "no route yet", host: activeHost(2, roce), secondsAfterBoot: 119,
			wantCauses: []Cause{AwaitingRoute, AwaitingRoute}, wantFollowsRoutes: true,
		},
		{
			name: "no route in time", host: activeHost(2, roce), secondsAfterBoot: 120,
			wantMembers: []string{"mlx5_0", "mlx5_1"},
		},
		{name: "a route has come", host: uplinkAndAnother, wantMembers: []string{"mlx5_1"}, wantFollowsRoutes: true},
		{
			name: "netlink has not answered", host: withoutNetlink, secondsAfterBoot: 3600,
			wantCauses: []Cause{AwaitingRoute, AwaitingRoute},
		},
		{
			name: "InfiniBand does not wait beside RoCE", host: hostWith(active("mlx5_0"), active("mlx5_1", roce)),
			wantMembers: []string{"mlx5_0"}, wantCauses: []Cause{AwaitingRoute}, wantFollowsRoutes: true,
		},
		{name: "only InfiniBand", host: activeHost(1), wantMembers: []string{"mlx5_0"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, withholds, activeHost(2, roce))
			in.BootTime = atSecond(0)
			waiting := build(nil, in, atSecond(0))
			expect(t, "the end of the wait", waiting.Expires, atSecond(120))

			in.Host = c.host
			p := build(waiting, in, atSecond(c.secondsAfterBoot)).Pools[0]
			expect(t, "the members", namesOf(p.Members), c.wantMembers)
			expect(t, "the causes", causesOf(p), c.wantCauses)
			expect(t, "it follows routes", p.FollowsRoutes(), c.wantFollowsRoutes)
			expectNoFaultOfTheNode(t, p)
		})
	}
}

func TestAPoolThatLacksOnlyTheUplinkIsNoFaultOfTheNode(t *testing.T) {
	const onlyAdapter = `mlx5_0, is the node's uplink: connect another adapter, or remove "withholdUplink"`
	for _, c := range []struct {
		name, keys string
		host       rdma.Host
		want       string
	}{
		{name: "it is the only adapter", host: onlyUplink, want: onlyAdapter},
		{name: "the other has never had a cable", host: uplinkAndOneDown, want: onlyAdapter},
		{
			name: "minActiveDevices counts it", keys: needsTwo, host: uplinkAndAnother,
			want: "besides the node's uplink, which withholdUplink keeps out",
		},
	} {
		p := settledPool(t, withholds+c.keys, c.host)
		expectText(t, c.name, p.MainProblem().Message(), c.want)
		expectNoFaultOfTheNode(t, p)
	}
}

func TestTheUplinkDoesNotHideTheFaultOfAnotherAdapter(t *testing.T) {
	hadTwo := settle(input(t, withholds, uplinkAndAnother)).Memory
	hadThree := settle(input(t, withholds, routed(activeHost(3, roce), "eth0"))).Memory
	for _, c := range []struct {
		name       string
		memory     Memory
		wantCauses []Cause
	}{
		{name: "it has worked", memory: hadTwo, wantCauses: []Cause{Down}},
		{name: "a third is missing since a reboot", memory: hadThree.AfterReboot(), wantCauses: []Cause{Down, Missing}},
	} {
		p := settleWith(c.memory, input(t, withholds, uplinkAndOneDown)).Pools[0]
		expectText(t, c.name, p.MainProblem().Message(), "mlx5_1 port 1 is DOWN")
		expect(t, c.name+": the causes", causesOf(p), c.wantCauses)
	}
}

// withoutUplinkMemory drops what a release without withholdUplink does not save.
func withoutUplinkMemory(m Memory) Memory {
	m.Uplink, m.Pools = uplink{}, maps.Clone(m.Pools)
	for resource, p := range m.Pools {
		p.Uplink = uplinkMemory{}
		m.Pools[resource] = p
	}
	return m
}

func TestAnUpgradeDoesNotEmptyAPoolThatWasServedWithTheUplink(t *testing.T) {
	olderRelease := withoutUplinkMemory
	olderReleaseAndReboot := func(m Memory) Memory { return withoutUplinkMemory(m).AfterReboot() }
	thisRelease := func(m Memory) Memory { return m }
	nothing := func(Memory) Memory { return Memory{} }
	for _, c := range []struct {
		name, keys string
		host       rdma.Host
		// saved turns the memory of a pool without withholdUplink into what the new instance reads.
		saved             func(Memory) Memory
		hasPeer, wantKept bool
	}{
		{name: "its only adapter", host: onlyUplink, saved: olderRelease, hasPeer: true, wantKept: true},
		{name: "the older instance has stopped", host: onlyUplink, saved: olderRelease, wantKept: true},
		{name: "the node has rebooted", host: onlyUplink, saved: olderReleaseAndReboot, wantKept: true},
		{name: "the other has no cable", host: uplinkAndOneDown, saved: olderRelease, wantKept: true},
		{
			name: "its rule needs the uplink", keys: needsTwo, host: uplinkAndAnother, saved: olderRelease,
			wantKept: true,
		},
		{name: "it has no health rule", keys: `"health": false`, host: onlyUplink, saved: olderRelease, wantKept: true},
		{name: "another adapter is left", host: uplinkAndAnother, saved: olderRelease, hasPeer: true},
		{name: "a peer serves without the key", host: onlyUplink, saved: thisRelease, hasPeer: true, wantKept: true},
		{name: "an edit has added the key", host: onlyUplink, saved: thisRelease},
		{name: "a new node", host: onlyUplink, saved: nothing, hasPeer: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectKept := func(when string, s *Snapshot, want bool) {
				t.Helper()
				p := s.Pools[0]
				blocks := func(problem Problem) bool { return problem.Cause.Meaning().Blocks }
				expect(t, when+", the pool has the uplink", slices.Contains(namesOf(p.Members), "mlx5_0"), want)
				expect(t, when+", a problem stops the rollout", slices.ContainsFunc(p.OtherProblems, blocks), want)
				expectNoFaultOfTheNode(t, p)
			}
			in := input(t, withholds+c.keys, c.host)
			in.HasPeer = c.hasPeer
			s := settleWith(c.saved(settle(input(t, c.keys, c.host)).Memory), in)
			expectKept("at first", s, c.wantKept)

			in.HasPeer = !c.hasPeer
			expectKept("once a peer has gone or come", settleWith(s.Memory, in), c.wantKept)

			booting := input(t, withholds+c.keys, hostWith(c.host.Devices...)) // it has no route yet
			booting.Memory, booting.BootTime = s.Memory.AfterReboot(), atSecond(0)
			expectKept("after a reboot", settleWith(build(nil, booting, atSecond(1)).Memory, in), c.wantKept)

			in.HasPeer = true
			expectKept("after SIGHUP", settleWith(s.Memory.Accepting(c.host, atSecond(0)), in), false)
		})
	}
}

func TestAnUplinkThatWasGrantedOnlyWithoutARouteIsWithheldOnceThereIsOne(t *testing.T) {
	before := settle(input(t, withholds, activeHost(1, roce)))
	p := build(before, input(t, withholds, onlyUplink), atSecond(1)).Pools[0]
	expect(t, "the members", namesOf(p.Members), nil)
}

// filesBehind returns the device files that a runtime finds behind a CDI name.
func filesBehind(p *Pool, cdiName string) []string {
	for _, definition := range p.Definitions() {
		if definition.Name == cdiName {
			return definition.Files
		}
	}
	return nil
}

func TestRunningPodsRestartWithoutNewOnesGettingTheUplink(t *testing.T) {
	for _, c := range []struct {
		name, keys, id string
		host           rdma.Host
		wantFiles      []string
	}{
		{name: "its only adapter", host: onlyUplink, id: "0", wantFiles: []string{"uverbs0"}},
		{name: "the other has no cable", host: uplinkAndOneDown, id: "0", wantFiles: []string{"uverbs0", "uverbs1"}},
		{name: "new pods get the same name", host: uplinkAndAnother, id: "0", wantFiles: []string{"uverbs1"}},
		{
			name: "a name of its own", keys: perDevice, host: uplinkAndAnother, id: "k0-0",
			wantFiles: []string{"uverbs0"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			keys := c.keys + nccl + `"deviceFiles": "uverbs"`
			in := input(t, keys, c.host)
			in.UseCDI = true
			before := settle(in)
			granted := allocate(t, before.Pools[0], c.id)

			in.Config = configOf(t, entry(withholds+keys))
			p := settleWith(before.Memory, in).Pools[0]
			expect(t, "the start with paths", p.CheckStart(storedWithPaths(granted)), Problem{})
			expect(t, "the start with CDI", p.CheckStart(storedWithCDI(granted)), Problem{})
			expect(t, "the files behind its CDI name", filesBehind(p, granted.DeviceNames[0]), c.wantFiles)
		})
	}
}

func TestThePoolsCDINameDoesNotFallBackToTheUplink(t *testing.T) {
	withUplink := settle(input(t, "", uplinkAndAnother)).Memory
	withOther := settleWith(withUplink, input(t, withholds, uplinkAndAnother)).Memory
	lossAccepted := settleWith(withOther, input(t, withholds, onlyUplink)).Memory.Accepting(onlyUplink, atSecond(0))
	for _, c := range []struct {
		name   string
		host   rdma.Host
		memory Memory
	}{
		{name: "the other adapter is lost", host: onlyUplink, memory: withOther},
		{name: "its loss is accepted", host: onlyUplink, memory: lossAccepted},
		{name: "it is down", host: uplinkAndOneDown, memory: withOther},
		{name: "it is down since a reboot", host: uplinkAndOneDown, memory: withOther.AfterReboot()},
		{name: "it is down on a new node", host: uplinkAndOneDown},
	} {
		p := settleWith(c.memory, input(t, withholds, c.host)).Pools[0]
		if files := filesBehind(p, grant.DeviceKind+"=rdma_ib"); slices.Contains(files, "uverbs0") {
			t.Errorf("%s: the name gives %v", c.name, files)
		}
	}
}

// kubelet can give a new pod the slot of an ended one, while the pool's name still has the uplink for older pods.
func TestAPodThatNeverHadTheUplinkDoesNotStartWithIt(t *testing.T) {
	in := input(t, withholds, uplinkAndOneDown)
	in.UseCDI = true
	p := settleWith(settle(input(t, "", uplinkAndOneDown)).Memory, in).Pools[0]
	refusal := p.CheckStart(storedWithCDI(allocate(t, p, "0")))
	expectText(t, "the refusal", refusal.Message(), "now gives the node's uplink")
}
