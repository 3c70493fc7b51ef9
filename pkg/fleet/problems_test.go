package fleet

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestTheOtherNodesTellWhoIsToBlame(t *testing.T) {
	tooFew := func(n testNode) { n.Problems = []report.Problem{doubt("TooFewAdapters", "", "it needs 3")} }
	runCases(t, map[string]fleetCase{
		"few nodes": {
			change: func(f *Fleet) { f.each(tooFew, 2) },
			want:   []string{"n2 TooFewAdapters it needs 3. 4 of the 5 nodes of its kind do not have this problem, so check the node"},
		},
		"half of the nodes": {
			nodes: 4, change: func(f *Fleet) { f.each(tooFew, 1, 2) },
			want: []string{"2 nodes TooFewAdapters it needs 3. 2 of the 4 nodes of its kind have this problem, so check the config and the fabric. Nodes: n1, n2"},
		},
		"three nodes are enough": {
			nodes: 3, change: func(f *Fleet) { f.each(tooFew, 1) },
			want: []string{"n1 TooFewAdapters it needs 3. 2 of the 3 nodes of its kind do not have this problem, so check the node"},
		},
		"two are too few": {nodes: 2, change: func(f *Fleet) { f.each(tooFew, 1) }, want: []string{"n1 TooFewAdapters it needs 3"}},
	})
}

func TestAPortThatNoNodeHasCabledIsNoProblem(t *testing.T) {
	withSparePool := func(state string) func(testNode) {
		return func(n testNode) {
			n.port(1).State = state
			n.Pools = []report.Pool{poolOf("rdma/ib", 4, "mlx5_0"), poolOf("rdma/roce", 0, "mlx5_1")}
			n.Problems = []report.Problem{doubt("LinkDown", "mlx5_1", "mlx5_1 is "+state)}
		}
	}
	runCases(t, map[string]fleetCase{
		"no node": {change: func(f *Fleet) { f.each(withSparePool("DOWN")) }},
		"a pool that has the port beside a working one": {change: func(f *Fleet) {
			f.each(withSparePool("DOWN"))
			f.each(func(n testNode) { n.Pools[0] = poolOf("rdma/ib", 4, "mlx5_0", "mlx5_1") })
		}},
		"a link that the node has had": {
			nodes: 1,
			change: func(f *Fleet) {
				f.each(withSparePool("DOWN"))
				f.n(1).Problems[0] = fault("LinkDown", "mlx5_1", "mlx5_1 is DOWN")
			},
			want: []string{"n1 LinkDown mlx5_1 is DOWN"},
		},
		"a port with a cable and no subnet manager": {
			nodes: 1, change: func(f *Fleet) { f.each(withSparePool("INIT")) },
			want: []string{"n1 LinkDown mlx5_1 is INIT"},
		},
		"another node has a cable": {
			nodes: 2,
			change: func(f *Fleet) {
				f.each(withSparePool("ACTIVE"), 1)
				f.n(1).Problems = nil
				f.each(withSparePool("DOWN"), 2)
			},
			want: []string{"n2 LinkDown mlx5_1 is DOWN"},
		},
		"no pool works anywhere": {
			nodes: 1,
			change: func(f *Fleet) {
				f.each(withSparePool("DOWN"))
				f.n(1).Pools[0].HealthySlots = 0
			},
			want: []string{"n1 LinkDown mlx5_1 is DOWN"},
		},
	})
}

func TestProblemsComeInOrderOfImportanceWithTheirPods(t *testing.T) {
	lostInterface := report.Problem{Reason: "InterfaceLost", Fact: "an interface is gone", Fix: "restart"}
	runCases(t, map[string]fleetCase{
		"the order": {
			change: func(f *Fleet) {
				f.Unknowns = []string{"something is unknown"}
				f.each(oldFirmware, 1)
				f.n(2).Problems = []report.Problem{{Reason: "ConfigRefused", Condition: report.ConfigOK, Fact: "a typo"}}
				f.n(3).Problems = []report.Problem{fault("ScanFailed", "", "no scan")}
				f.n(4).Problems = []report.Problem{fault("LinkDown", "mlx5_0", "it is down")}
				f.n(4).Holders = []report.Holder{{Namespace: "ml", Pod: "a", Devices: []string{"mlx5_0"}}}
			},
			want: []string{
				"n4 LinkDown it is down. Held by ml/a",
				"n3 ScanFailed no scan",
				"n2 ConfigRefused a typo",
				"n1 differs mlx5_0 has firmware 28.39; 9 adapters have firmware 28.43",
				"cluster unknown something is unknown",
			},
		},
		"holders of each kind": {
			change: func(f *Fleet) {
				n, held := f.n(1), []string{"mlx5_0"}
				n.Problems = []report.Problem{fault("LinkDown", "mlx5_0", "it is down")}
				n.Holders = []report.Holder{
					{Namespace: "ml", Pod: "named", Container: "a", Devices: held, Problems: n.Problems},
					{Namespace: "ml", Pod: "named", Container: "b", Devices: held},
					{Namespace: "ml", Pod: "unhurt", Devices: []string{"mlx5_1"}},
					{PodUID: "looked up", Devices: held},
					{PodUID: "ended", Devices: held, Problems: []report.Problem{lostInterface}},
					{PodUID: "unknown", Container: "a", Devices: held, Problems: n.Problems},
					{PodUID: "unknown", Container: "b", Devices: held},
					{Claim: "claim", Devices: held},
				}
				n.Pods = map[string][]string{"looked up": {"ml/found"}, "ended": nil, "claim": {"ml/c1", "ml/c2"}}
			},
			want: []string{"n1 LinkDown it is down. Held by ml/c1, ml/c2, ml/found, ml/named. May be held by 1 pod of unknown name"},
		},
		"a problem of one pod": {
			change: func(f *Fleet) {
				f.n(1).Holders = []report.Holder{{Namespace: "ml", Pod: "a", Problems: []report.Problem{lostInterface}}, {Namespace: "ml", Pod: "b"}}
			},
			want: []string{"n1 InterfaceLost an interface is gone: restart. Held by ml/a"},
		},
		"a problem of a pod that may have ended": {
			change: func(f *Fleet) {
				f.n(1).Holders = []report.Holder{{PodUID: "unknown", Problems: []report.Problem{lostInterface}}}
			},
			want: []string{"n1 unknown a pod has a problem, or has already ended. " +
				"To find out which, you need the right to list pods and resourceclaims in the whole cluster: an interface is gone"},
		},
		"one reason on many adapters gives each fix once": {
			change: func(f *Fleet) {
				for _, p := range [][2]string{{"a", "plug"}, {"b", "start"}, {"c", "start"}, {"d", "start"}, {"e", "start"}} {
					problem := fault("LinkDown", p[0], p[0]+" is down")
					problem.Fix = p[1]
					f.n(1).Problems = append(f.n(1).Problems, problem)
				}
			},
			want: []string{"n1 LinkDown a is down: plug; b is down; c is down; d is down (and 1 more): start"},
		},
		"one reason with two blames": {
			nodes: 1,
			change: func(f *Fleet) {
				f.n(1).Problems = []report.Problem{fault("LinkSlow", "mlx5_0", "it was fast"), doubt("LinkSlow", "mlx5_1", "it never was")}
			},
			want: []string{"n1 LinkSlow it was fast", "n1 LinkSlow it never was"},
		},
		"two installations": {
			nodes: 1,
			change: func(f *Fleet) {
				second := f.Nodes[0].Reports[0]
				second.Problems = []report.Problem{fault("HookFailed", "mlx5_0", "of the second")}
				second.Holders = []report.Holder{{Namespace: "ml", Pod: "a", Devices: []string{"mlx5_0"}}}
				f.Nodes[0].Reports = append(f.Nodes[0].Reports, second)
			},
			want: []string{"n1 HookFailed of the second. Held by ml/a"},
		},
	})
}

func TestAReportOf3488db8ShowsTheProblemsThatItCanTell(t *testing.T) {
	old := func(healthySlots int, cause string, troubles ...report.DeviceProblem) func(*Fleet) {
		return func(f *Fleet) {
			n := f.n(1)
			n.asOldRelease()
			f.IsRollingOut = true
			n.Pools[0].HealthySlots, n.Pools[0].Cause, n.Pools[0].Problem, n.Pools[0].DeviceProblems = healthySlots, cause, "it fails", troubles
		}
	}
	down := report.DeviceProblem{Device: "mlx5_0", Cause: "down", Message: "mlx5_0 is down"}
	lost := report.DeviceProblem{Device: "mlx5_2", Cause: "lost", Message: "mlx5_2 is lost"}
	runCases(t, map[string]fleetCase{
		"a port that may be spare": {change: old(4, "", down, report.DeviceProblem{Cause: "pending"})},
		"a port that a pool needs": {nodes: 2, change: old(0, "too_few_devices", down), want: []string{"n1 LinkDown mlx5_0 is down"}},
		"a lost adapter":           {change: old(4, "", lost, lost), want: []string{"n1 AdapterLost mlx5_2 is lost"}},
		"a refused config": {
			nodes: 1,
			change: func(f *Fleet) {
				f.n(1).asOldRelease()
				f.n(1).Warnings = []string{"the config file is refused: a typo", "something else"}
			},
			want: []string{"n1 ConfigRefused the config file is refused: a typo"},
		},
		"a pool's own problem": {change: old(0, "no_hook_dir"), want: []string{"n1 PoolRefused rdma/ib: it fails"}},
	})
}

func TestWithoutACurrentReportTheNodesConditionsTell(t *testing.T) {
	with := func(status string, age time.Duration, change func(testNode)) func(*Fleet) {
		return func(f *Fleet) {
			f.n(1).Conditions = []Condition{
				{Type: report.ConfigOK, Status: "True", Heartbeat: now},
				{Type: report.Healthy, Status: status, Reason: "AdapterLost", Message: "one is lost", Heartbeat: now.Add(-age)},
			}
			change(f.n(1))
		}
	}
	silent := func(n testNode) { n.silence(Gap{Cause: "it is silent", Detail: "for long"}) }
	const lost = "n1 AdapterLost one is lost"
	runCases(t, map[string]fleetCase{
		"False":       {change: with("False", staleAfter, silent), want: []string{lost, "n1 unknown it is silent: for long"}},
		"True":        {change: with("True", 0, silent), want: []string{"n1 unknown it is silent: for long. The Node's condition RDMAHealthy is True"}},
		"out of date": {change: with("False", staleAfter+1, silent), want: []string{"n1 unknown it is silent: for long. The Node's condition RDMAHealthy is out of date, and was False (AdapterLost)"}},
		"a service of the host": {
			change: with("False", 0, func(n testNode) { n.silence(Gap{}) }),
			want:   []string{lost, "n1 unknown no pod of the plugin was found on this node"},
		},
		"a current report is newer": {change: with("False", 0, func(testNode) {})},
		"a report that is not the running plugin's": {
			change: with("False", 0, func(n testNode) { n.Gap = Gap{Cause: "it is stuck"} }),
			want:   []string{lost, "n1 unknown it is stuck"},
		},
		"a report of 3488db8 is newer too": {nodes: 1, change: with("False", 0, testNode.asOldRelease)},
		"a report from the files, with the same reason": {
			change: with("False", 0, func(n testNode) {
				n.Gap, n.Problems = Gap{Cause: "it is stuck"}, []report.Problem{fault("AdapterLost", "", "mlx5_2 is lost")}
			}),
			want: []string{"n1 AdapterLost mlx5_2 is lost", "n1 unknown it is stuck"},
		},
		"a message that points to this command": {
			change: with("False", 0, func(n testNode) {
				silent(n)
				n.Conditions[1].Message += ". " + report.Doubt
			}),
			want: []string{lost, "n1 unknown it is silent: for long"},
		},
	})
}

func TestAFleetInWhichNoPoolServesHasAProblem(t *testing.T) {
	typo := func(n testNode) { n.Pools[0] = poolOf("rdma/ib", 0) }
	runCases(t, map[string]fleetCase{
		"nodes with adapters":  {change: func(f *Fleet) { f.each(typo) }, want: []string{"cluster NoPoolServes " + noPoolServes.Message}},
		"a part of the fleet":  {change: func(f *Fleet) { f.each(typo); f.IsPart = true }},
		"nodes with no device": {change: func(f *Fleet) { f.each(typo); f.each(func(n testNode) { n.Devices = nil }) }},
		"a node that may serve": {
			change: func(f *Fleet) { f.each(typo); f.n(1).silence(Gap{Cause: "it is silent"}) },
			want:   []string{"n1 unknown it is silent"},
		},
	})
}
