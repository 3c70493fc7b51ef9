package report

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestFaultOfTheConfigDoesNotMakeTheNodeUnhealthy(t *testing.T) {
	expectEqual(t, ConditionOf(pool.Problem{Cause: pool.ConfigRefused}), ConfigOK)
	expectEqual(t, ConditionOf(pool.Problem{Cause: pool.Down, History: pool.Had}), Healthy)
	expectEqual(t, ConditionOf(pool.Problem{Cause: pool.Down, History: pool.Returning}), "")
}

func TestHealthTellsWhatAFaultCostsAndWhichPodsHearOfIt(t *testing.T) {
	second := Adapter{Resource: "rdma/ib", Key: "key1"}
	three := devices(active(0), active(1), active(2))
	for name, c := range map[string]struct {
		node            testNode
		wantCost        string
		wantAdapters    map[Adapter][]pool.Cause
		wantShortGrants bool
	}{
		"a sound pool":                        {node: testNode{devices: three}},
		"a port that nothing needs":           {node: testNode{devices: devices(active(0), adapter(1, rdma.Down))}},
		"a rule that the node cannot meet":    {node: testNode{keys: needsTwo, devices: devices(active(0))}},
		"a needed port that has never worked": {node: testNode{keys: needsTwo, devices: devices(active(0), adapter(1, rdma.Down))}},
		"a port that has gone down": {
			node: testNode{
				keys: needsOne, hadDevices: three, devices: devices(active(0), adapter(1, rdma.Down), active(2)),
			},
			wantCost:     "rdma/ib still takes pods (working adapters: 2)",
			wantAdapters: map[Adapter][]pool.Cause{second: {pool.Down}},
		},
		"a port that the health rule needs": {
			node:         testNode{keys: needsTwo, hadDevices: three[:2], devices: devices(active(0), adapter(1, rdma.Down))},
			wantCost:     "rdma/ib now has no healthy slot",
			wantAdapters: map[Adapter][]pool.Cause{second: {pool.Down}},
		},
		"a file that is missing, as is normal for a moment": {
			node:     testNode{hadDevices: three, devices: devices(active(0), edited(active(1), withoutFiles), active(2))},
			wantCost: "rdma/ib still takes pods (working adapters: 2)",
		},
		"a lost adapter of a perDevice pool": {
			node: testNode{
				keys: `"allocationMode": "perDevice"`, hadDevices: three, devices: devices(active(0), active(2)),
			},
			wantCost:        "rdma/ib still takes pods (working adapters: 2)",
			wantAdapters:    map[Adapter][]pool.Cause{second: {pool.Lost}},
			wantShortGrants: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := c.node.state().Health()
			adapters := map[Adapter][]pool.Cause{}
			for a, problems := range h.Adapters {
				adapters[a] = causesOf(problems)
			}
			expectEqual(t, h.Cost, c.wantCost)
			expectEqual(t, adapters, c.wantAdapters)
			expectEqual(t, h.ShortGrants, c.wantShortGrants)
			expectEqual(t, h.MayConcernPods(), c.wantAdapters != nil)
		})
	}
}

func TestShortGrantsAloneMayConcernPods(t *testing.T) {
	expectEqual(t, Health{ShortGrants: true}.MayConcernPods(), true)
}

func TestSummaryCountsTheAdaptersOfEachPoolThatIsStillConfigured(t *testing.T) {
	two := testNode{entries: []string{entry("a", ""), entry("b", "")}, devices: devices(active(0), active(1))}.state()
	expectEqual(t, two.Health().Summary, "adapters in each pool: rdma/a: 2, rdma/b: 2")
	none := testNode{entries: []string{}}.after(two.Snapshot)
	expectEqual(t, none.Health().Summary, "no pool is configured for this node")
}

func TestContainerHearsOfItsOwnAdaptersWhateverTheirNames(t *testing.T) {
	// The adapters have swapped their names, and the one with key1 has gone down.
	h := testNode{
		keys:       needsOne,
		hadDevices: devices(active(0), active(1)),
		devices: devices(
			edited(adapter(1, rdma.Down), func(d *rdma.Device) { d.Name = "mlx5_0" }),
			edited(active(0), func(d *rdma.Device) { d.Name = "mlx5_1" }),
		),
	}.state().Health()
	sound, broken := []grant.Adapter{{Key: "key0", Name: "mlx5_0"}}, []grant.Adapter{{Key: "key1", Name: "mlx5_1"}}
	for name, c := range map[string]struct {
		record     grant.Record
		wantStarts []string
	}{
		"the sound adapter": {record: grant.Record{Resource: "rdma/ib", Adapters: sound}},
		"the broken adapter": {
			record:     grant.Record{Resource: "rdma/ib", Adapters: broken},
			wantStarts: []string{"mlx5_0 port 1 is DOWN"},
		},
		"the broken adapter, from another pool": {record: grant.Record{Resource: "rdma/other", Adapters: broken}},
		"fewer adapters than it asked for": {
			record:     grant.Record{Resource: "rdma/ib", Adapters: sound, Missing: 1},
			wantStarts: []string{"the container main lacks 1 of the adapters that it asked for from rdma/ib"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectStarts(t, messagesOf(h.ProblemsOf("main", c.record)), c.wantStarts)
		})
	}
}

func TestRunningPodsHearOfALostInterfaceAndNotOfAFailedHook(t *testing.T) {
	state := testNode{devices: devices(active(0))}.state()
	p := state.Snapshot.Pools[0]
	p.DeviceProblems = []pool.DeviceProblem{{Problem: pool.Problem{Cause: pool.HookFailed, History: pool.Had}}}
	expectEqual(t, state.Health().MayConcernPods(), false)

	lost := pool.Problem{Cause: pool.InterfaceLost}
	p.LostInterfaces = []pool.LostInterface{{DeviceProblem: pool.DeviceProblem{Problem: lost}, Holders: []string{"uid"}}}
	expectEqual(t, state.Health().ByHolder, map[string][]pool.Problem{"uid": {lost}})
	expectEqual(t, state.Health().MayConcernPods(), true)
}
