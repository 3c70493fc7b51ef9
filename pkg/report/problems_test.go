package report

import (
	"errors"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func causesOf(problems []pool.Problem) []pool.Cause {
	var causes []pool.Cause
	for _, p := range problems {
		causes = append(causes, p.Cause)
	}
	return causes
}

func messagesOf(problems []pool.Problem) []string {
	var messages []string
	for _, p := range problems {
		messages = append(messages, p.Message())
	}
	return messages
}

func TestProblemsAreSaidOnceWithThoseOfTheNodeFirst(t *testing.T) {
	s := testNode{
		entries:    []string{faultyEntry, entry("a", needsOne), entry("b", needsOne), entry("c", `"nodeSelector": {"a": "b"}`)},
		hadDevices: devices(active(0)),
		devices:    devices(adapter(0, rdma.Down)),
	}.state()
	s.FrontEnds = []pool.Problem{{Cause: pool.NotServing, Fact: "no stream", History: pool.Had}}
	expectEqual(t, causesOf(s.Problems()),
		[]pool.Cause{pool.Down, pool.NotServing, pool.NoLabels, pool.ConfigFault, pool.FaultyEntry})
	expectEqual(t, causesOf(s.Blocking()), []pool.Cause{pool.NoLabels, pool.ConfigFault, pool.FaultyEntry})
	expectEqual(t, causesOf(s.Health().Problems), []pool.Cause{pool.Down, pool.NotServing, pool.NoLabels, pool.ConfigFault})
}

func TestAPortThatOnlyTheSecondPoolNeedsIsStillAProblem(t *testing.T) {
	s := testNode{
		entries: []string{entry("a", needsOne), entry("b", needsTwo)},
		devices: devices(active(0), adapter(1, rdma.Down)),
	}.state()
	expectEqual(t, causesOf(s.Health().Problems), []pool.Cause{pool.Down})
}

func TestAnEditThatHasEmptiedAPoolGivesTheReason(t *testing.T) {
	host := devices(active(0), adapter(1, rdma.Down))
	s := testNode{keys: needsTwo, devices: host}.after(testNode{keys: needsOne, devices: host}.state().Snapshot)
	expectEqual(t, causesOf(s.Health().Problems), []pool.Cause{pool.Emptied, pool.Down})
}

func TestEachProblemOfAPoolCanStandAlone(t *testing.T) {
	for name, c := range map[string]struct {
		node       testNode
		wantStarts []string
	}{
		"a sound pool":              {node: testNode{devices: devices(active(0))}},
		"a port that nothing needs": {node: testNode{devices: devices(active(0), adapter(1, rdma.Down))}},
		"too few devices, which follows from a port": {
			node:       testNode{keys: needsTwo, devices: devices(active(0), adapter(1, rdma.Down))},
			wantStarts: []string{"mlx5_1 port 1 is DOWN"},
		},
		"a rule that the node cannot meet": {
			node:       testNode{keys: needsTwo, devices: devices(active(0))},
			wantStarts: []string{"rdma/ib needs 2 adapters"},
		},
		"one that has a reason, and does not block": {
			node:       testNode{devices: devices(active(0)), adjust: inExclusiveMode},
			wantStarts: []string{"rdma/ib: the RDMA subsystem is in exclusive namespace mode"},
		},
		"one that blocks, and has no reason": {
			node:       testNode{adjust: func(in *pool.Input) { in.ScanError = errors.New("no sysfs") }},
			wantStarts: []string{"rdma/ib: the host has not been scanned: no sysfs"},
		},
		"one of the second API": {
			node: testNode{
				keys: `"apis": ["devicePlugin", "dra"]`, devices: devices(active(0)), hasDRA: true, adjust: withoutCDISpec,
			},
			wantStarts: []string{"rdma/ib: it offers nothing until its CDI spec is written"},
		},
		"a binary for DRA, and no pool for it": {
			node:       testNode{keys: `"apis": "devicePlugin"`, devices: devices(active(0)), hasDRA: true},
			wantStarts: []string{"no pool of the config is for DRA"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectStarts(t, messagesOf(c.node.state().Problems()), c.wantStarts)
		})
	}
}

func TestRefusedConfigTellsWhatIsServed(t *testing.T) {
	for want, status := range map[string]config.Status{
		"the config file is refused, and the last good config stays in use: a typo": statusOf(entry("ib", "")),
		"the config file is refused, and no pool is offered: a typo":                {},
	} {
		s := State{Config: status.Refusing("a typo"), Snapshot: &pool.Snapshot{}}
		expectEqual(t, messagesOf(s.Problems()), []string{want})
	}
}

func TestTextOfAProblemIsShortAndValidUTF8(t *testing.T) {
	s := State{Snapshot: &pool.Snapshot{}, ScanError: errors.New("\xff" + strings.Repeat("é", 2000))}
	expectEqual(t, s.Problems(), []pool.Problem{{Cause: pool.ScanFailed, Fact: "?" + strings.Repeat("é", 999)}})
}
