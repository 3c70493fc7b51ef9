package report

import (
	"encoding/json"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// side returns a config with these entries, on a host with one adapter.
func side(entries ...string) Side {
	s := testNode{entries: append([]string{}, entries...), devices: devices(active(0)), hasDRA: true}.state()
	return Side{Config: s.Config.Served(), Snapshot: s.Snapshot}
}

func TestCompareFindsThePoolsThatChangeAndTheHarm(t *testing.T) {
	ib, plain := []string{"rdma/ib"}, entry("ib", "")
	for name, c := range map[string]struct {
		before, after                          Side
		wantChanged, wantEmptied, wantStranded []string
	}{
		"no change":                        {before: side(plain), after: side(plain)},
		"a new pool":                       {before: side(), after: side(plain), wantChanged: ib},
		"a new rule":                       {before: side(plain), after: side(entry("ib", needsOne)), wantChanged: ib},
		"a removed pool":                   {before: side(plain), after: side(), wantChanged: ib, wantStranded: ib},
		"a removed pool that had no slots": {before: side(entry("ib", `"apis": "dra"`)), after: side(), wantChanged: ib},
		"a removed pool that had no devices either": {
			before: side(`{"resourceName": "ib", "rdmaHcaMax": 3, "selectors": {"kinds": "vf"}, "apis": "dra"}`),
			after:  side(), wantChanged: ib,
		},
		"a rule that the node cannot meet": {
			before: side(plain), after: side(entry("ib", needsTwo)),
			wantChanged: ib, wantEmptied: ib,
		},
		"a pool that stays empty": {before: side(entry("ib", needsTwo)), after: side(entry("ib", needsTwo))},
		"a pool that is no longer for this node": {
			before: side(plain), after: side(entry("ib", `"nodeSelector": {"a": "b"}`)),
			wantChanged: ib, wantEmptied: ib, wantStranded: ib,
		},
	} {
		t.Run(name, func(t *testing.T) {
			diff := Compare(c.before, c.after)
			var changed []string
			for _, change := range diff.Pools {
				changed = append(changed, change.Resource)
			}
			expectEqual(t, changed, c.wantChanged)
			expectEqual(t, diff.Emptied, c.wantEmptied)
			expectEqual(t, diff.Stranded, c.wantStranded)
		})
	}
}

func TestOfferIsWhatAPodWithEveryDeviceGets(t *testing.T) {
	expectEqual(t, Compare(side(), side(entry("ib", `"apis": ["dra", "devicePlugin"]`))).Pools, []Change{{
		Resource: "rdma/ib",
		After: &Offer{
			AllocationMode: "allDevices",
			APIs:           []config.API{config.DevicePlugin, config.DRA},
			RDMAHcaMax:     3,
			HealthySlots:   3,
			Devices:        []string{"mlx5_0"},
			Files:          []string{"/dev/infiniband/uverbs0"},
			Variables:      map[string]string{"RDMA_DEVICES_RDMA_IB": "mlx5_0"},
			Rules:          map[string]string{"deviceFiles": "uverbs", "health": "default", "selectors.kinds": "pf"},
		},
	}})
}

func TestCompareNamesEachSettingThatChanges(t *testing.T) {
	before := Side{Config: &config.Config{SetLinksUp: true}, Snapshot: &pool.Snapshot{}}
	after := Side{Config: &config.Config{}, Snapshot: &pool.Snapshot{}}
	expectEqual(t, Compare(before, after).Settings, []string{"-setLinksUp=true", "+setLinksUp=false"})
}

func TestEmptyDiffHasNoNullInJSON(t *testing.T) {
	text, err := json.Marshal(Compare(side(), side()))
	rig.Must(t, err)
	expectEqual(t, string(text), `{"pools":[],"settings":[],"emptied":[],"stranded":[]}`)
}

func TestADiffHasOnlyTheWarningsThatTheEditBrings(t *testing.T) {
	withheld := func(fact string, inPoolProblem bool) pool.DeviceProblem {
		return pool.DeviceProblem{Problem: pool.Problem{Cause: pool.Withheld, Fact: fact}, InPoolProblem: inPoolProblem}
	}
	before := &pool.Pool{Warnings: []string{"old", "gone"}, DeviceProblems: []pool.DeviceProblem{withheld("a is withheld", false)}}
	after := &pool.Pool{Warnings: []string{"old", "new"}, DeviceProblems: []pool.DeviceProblem{
		withheld("a is withheld", false), withheld("b is withheld", false), withheld("the pool's problem says this", true),
		{Problem: pool.Problem{Cause: pool.Down, Fact: "c is down"}},
	}}
	expectEqual(t, newWarnings(before, after), []string{"new", "b is withheld"})
	expectEqual(t, newWarnings(nil, before), []string{"old", "gone", "a is withheld"})
	expectEqual(t, len(newWarnings(before, nil)), 0)
}
