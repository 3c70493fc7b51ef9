package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestTheFirstEntryThatFitsTheNodeApplies(t *testing.T) {
	in := inputOf(t, activeHost(1),
		entry(`"rdmaHcaMax": 1, "nodeSelector": {"a": "x", "b": ""}`),
		entry(`"rdmaHcaMax": 2, "nodeSelector": {"a": "x"}`),
		entry(`"resourceName": "everywhere"`))
	for _, c := range []struct {
		name   string
		labels map[string]string
		// The resource is either absent, or has these slots.
		wantAbsent []Cause
		wantSlots  slots
	}{
		{name: "the labels are unknown", labels: nil, wantAbsent: []Cause{NoLabels}},
		{name: "no label", labels: map[string]string{}, wantAbsent: []Cause{OtherNodes}},
		{name: "another value", labels: map[string]string{"a": "y"}, wantAbsent: []Cause{OtherNodes}},
		{name: "the second fits", labels: map[string]string{"a": "x"}, wantSlots: bothHealthy},
		{name: "both fit", labels: map[string]string{"a": "x", "b": ""}, wantSlots: slots{healthy: []string{"0"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			in.Labels = c.labels
			s := settle(in)
			expect(t, "why it is absent", absentCauses(s), c.wantAbsent)
			expect(t, "the pool without a nodeSelector exists", s.Pool("rdma/everywhere") != nil, true)
			p := s.Pool("rdma/ib")
			expect(t, "the pool exists", p != nil, c.wantAbsent == nil)
			if p != nil {
				expect(t, "the slots", slotsOf(p), c.wantSlots)
			}
		})
	}
}

func TestAPoolServesOnWhileANewNodeSelectorWaitsForLabels(t *testing.T) {
	edited := input(t, `"rdmaHcaMax": 1, "nodeSelector": {"a": "x"}`, activeHost(1))
	serving := settle(input(t, "", activeHost(1)))
	expect(t, "the slots", slotsOf(build(serving, edited, atSecond(1)).Pools[0]), bothHealthy)

	removed := build(serving, inputOf(t, activeHost(1)), atSecond(1))
	expect(t, "a removed pool stays retired", build(removed, edited, atSecond(1.5)).Pools[0].Retired(), true)
}

func TestAPoolHasTheAPIsThatItAllowsAndTheBinaryHas(t *testing.T) {
	for _, c := range []struct {
		name, keys string
		binary     map[config.API]string
		want       []config.API
	}{
		{
			name: "both in the plain binary", keys: forBothAPIs, binary: plainBinary,
			want: []config.API{config.DevicePlugin},
		},
		{name: "both", keys: forBothAPIs, binary: draBinary, want: []config.API{config.DevicePlugin, config.DRA}},
		{name: "only DRA", keys: forDRA, binary: draBinary, want: []config.API{config.DRA}},
	} {
		in := input(t, c.keys, activeHost(1))
		in.APIs = c.binary
		expect(t, c.name, settle(in).Pools[0].APIs, c.want)
	}
	expect(t, "only DRA in the plain binary", absentCauses(settle(input(t, forDRA, activeHost(1)))), []Cause{NoDRA})
}

func TestTheDRABinaryNeedsAPoolForDRA(t *testing.T) {
	for _, c := range []struct {
		name             string
		entries, skipped []string
		want             Cause
	}{
		{name: "no pool is for DRA", entries: []string{entry("")}, want: ConfigFault},
		{name: "one is", entries: []string{entry(forDRA)}},
		{name: "a faulty entry may be", entries: []string{entry("")}, skipped: []string{"rdma/faulty"}},
		{name: "the config has no pool"},
	} {
		in := inputOf(t, activeHost(1), c.entries...)
		in.Config.Skipped = c.skipped
		expect(t, c.name+", in the plain binary", settle(in).Problem, Problem{})
		in.APIs = draBinary
		expect(t, c.name, settle(in).Problem.Cause, c.want)
	}
}

func TestAPoolForOtherNodesNamesTheLabelsThatThisNodeLacks(t *testing.T) {
	in := inputOf(t, activeHost(1),
		entry(`"nodeSelector": {"rdma": "true", "zone": "a", "os": "linux"}`),
		entry(`"resourceName": "other"`),
		entry(`"nodeSelector": {"gpu": "h100"}`),
	)
	in.Labels = map[string]string{"zone": "b", "os": "linux"}
	expect(t, "the fact", settle(in).Absent[0].Fact,
		`its nodeSelector does not match, since this node lacks the label rdma=true and zone=a (it has "b"), or gpu=h100`)
}
