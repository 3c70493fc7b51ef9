package node

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestAConditionChangesWithItsProblems(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.expect("at first", r.pass(time.Hour).statuses, "True")
		r.expect("with a problem", r.pass(time.Hour, down).statuses, "False")
		since := r.conditions[report.Healthy].LastTransitionTime
		r.expect("with new words", r.pass(time.Hour, inInit).statuses, "False")
		if c := r.conditions[report.Healthy]; !c.LastTransitionTime.Equal(&since) || c.LastHeartbeatTime.Equal(&since) {
			t.Errorf("it has been False since %v, and says %+v", since, c)
		}
		r.expect("after its end", r.pass(time.Hour).statuses, "True")
		if c := r.conditions[report.Healthy]; c.LastTransitionTime.Equal(&since) {
			t.Errorf("it has become True, and says %+v", c)
		}
	})
}

func TestBothHeartbeatsAreRenewedWithinFiveMinutes(t *testing.T) {
	withReporter(t, func(r *reporting) {
		last := time.Now()
		gaps := map[time.Duration]bool{}
		for _, at := range r.pass(5*time.Hour, down).heartbeats {
			gap := at.Sub(last)
			if gap > 5*time.Minute || gap < 3*time.Minute+50*time.Second {
				t.Errorf("a heartbeat came after %v", gap)
			}
			last, gaps[gap] = at, true
		}
		if len(gaps) < 3 {
			t.Errorf("the heartbeats have no jitter: %v", gaps)
		}
		for _, c := range r.conditions {
			if time.Since(c.LastHeartbeatTime.Time) > 5*time.Minute || time.Since(c.LastTransitionTime.Time) != 5*time.Hour {
				t.Errorf("in the end: %+v", c)
			}
		}
	})
}

func TestANewInstanceRenewsAHeartbeatThatIsOldOrInTheFuture(t *testing.T) {
	for offset, wantRenewed := range map[time.Duration]bool{0: false, -5 * time.Minute: true, time.Hour: true} {
		withReporter(t, func(r *reporting) {
			r.pass(time.Second)
			r.stop()
			c := r.conditions[report.ConfigOK]
			c.LastHeartbeatTime.Time = time.Now().Add(offset)
			r.conditions[report.ConfigOK] = c
			r.start()
			if got := r.pass(time.Second).heartbeats; (len(got) == 1) != wantRenewed {
				t.Errorf("with a heartbeat at %v, the writes are %v", offset, got)
			}
		})
	}
}

func TestAFaultStaysOnTheNodeUntilANewInstanceKnowsWhetherItHasEnded(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.expect("with no earlier condition", r.passWith(time.Minute, &report.Health{Undecided: true}).statuses)
		r.pass(time.Minute, lost, refused)
		written := r.passWith(time.Hour, &report.Health{Undecided: true})
		r.expect("while that is unknown", written.statuses)
		if len(written.heartbeats) < 12 || r.conditions[report.ConfigOK].Status != "True" {
			t.Errorf("there were %d heartbeats, and the conditions are %+v", len(written.heartbeats), r.conditions)
		}
		r.expect("once it is known", r.pass(time.Minute).statuses, "True")
	})
}

func TestWhatEachConditionSays(t *testing.T) {
	for name, c := range map[string]struct {
		health            report.Health
		healthy, configOK condition
	}{
		"a sound node": {
			health:   report.Health{Summary: "2 adapters"},
			healthy:  condition{Status: "True", Reason: "RDMAIsHealthy", Message: "2 adapters"},
			configOK: condition{Status: "True", Reason: "RDMAConfigIsOK", Message: "the config file is in use"},
		},
		"faults of the node and of the config": {
			health:   report.Health{Problems: []pool.Problem{down, lost, refused}, Cost: "rdma/ib still takes pods"},
			healthy:  condition{Status: "False", Reason: "LinkDown", Message: "mlx5_0 is DOWN: check the cable; mlx5_1 is lost. rdma/ib still takes pods"},
			configOK: condition{Status: "False", Reason: "ConfigRefused", Message: "the config file is refused"},
		},
		"a fix that is a question": {
			health: report.Health{
				Problems: []pool.Problem{{Cause: pool.NoCDISpec, Fact: "no spec", Fix: "is there room?", History: pool.Had}},
				Cost:     "rdma/ib now has no healthy slot",
			},
			healthy:  condition{Status: "False", Reason: "CDISpecNotWritten", Message: "no spec: is there room? rdma/ib now has no healthy slot"},
			configOK: condition{Status: "True", Reason: "RDMAConfigIsOK", Message: "the config file is in use"},
		},
		"an expectation that the node has never met": {
			health:  report.Health{Problems: []pool.Problem{{Cause: pool.Down, Fact: "mlx5_0 is DOWN"}}, Summary: "1 adapter"},
			healthy: condition{Status: "True", Reason: "RDMAIsHealthy", Message: "1 adapter"},
			configOK: condition{
				Status: "False", Reason: "LinkDown",
				Message: `mlx5_0 is DOWN. Either this node or the config is wrong: "kubectl rdma status" compares this node with others of its kind`,
			},
		},
		"a fault that costs no pool anything": {
			health:   report.Health{Problems: []pool.Problem{lost}},
			healthy:  condition{Status: "False", Reason: "AdapterLost", Message: "mlx5_1 is lost"},
			configOK: condition{Status: "True", Reason: "RDMAConfigIsOK", Message: "the config file is in use"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withReporter(t, func(r *reporting) {
				r.passWith(time.Second, &c.health)
				for conditionType, want := range map[string]condition{report.Healthy: c.healthy, report.ConfigOK: c.configOK} {
					got := r.conditions[conditionType]
					if got.Status != want.Status || got.Reason != want.Reason || got.Message != want.Message {
						t.Errorf("got %+v, want %+v", got, want)
					}
				}
			})
		})
	}
}

func TestATransientProblemCountsOnceItLastsAndOutlastsARestart(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.expect("at first", r.pass(time.Minute).statuses, "True")
		r.expect("for 9 s", r.pass(9*time.Second, withheld).statuses)
		r.expect("after those", r.pass(time.Minute+3*time.Second).statuses)
		r.expect("for 10 s", r.pass(10*time.Second, withheld).statuses, "False")
		r.stop()
		r.start()
		got := r.pass(time.Minute, withheld)
		r.expect("after a restart", got.statuses)
		r.expect("the Events after a restart", reasonsOf(got.nodeEvents))
	})
}

func TestAConditionDoesNotTurnTrueWhileAYoungProblemMayKeepItFalse(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Minute, down)
		r.expect("while it is young", r.pass(9*time.Second, withheld).statuses)
		r.expect("once it counts", r.pass(time.Minute, withheld).statuses, "False")
	})
}

func TestFlapsCauseFewWritesAndTheLastStateIsWritten(t *testing.T) {
	withReporter(t, func(r *reporting) {
		var statuses, events int
		for range 150 {
			for _, got := range []writes{r.pass(time.Second), r.pass(time.Second, down)} {
				statuses, events = statuses+len(got.statuses), events+len(got.nodeEvents)
			}
		}
		// There are ten updates at once, and then one in 30 s.
		if statuses < 10 || statuses > 20 || events < 10 || events > 20 {
			t.Errorf("five minutes of flaps made %d writes and %d Events", statuses, events)
		}
		r.pass(time.Minute, lost)
		if got := r.conditions[report.Healthy].Reason; got != "AdapterLost" {
			t.Errorf("in the end the reason is %s", got)
		}
	})
}

func TestAConditionThatSomeoneHasRemovedIsWrittenAgain(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Hour)
		r.change(func() { clear(r.conditions) })
		r.expect("the statuses", r.pass(rereadInterval+sampleInterval).statuses, "True")
	})
}

func TestAWriteThatTimedOutMayHaveBeenApplied(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Second)
		r.change(func() { r.losesNextAnswer = true })
		r.expect("the lost write", r.pass(time.Millisecond, down).statuses, "False")
		r.expect("after the problem", r.pass(time.Second).statuses, "True")
		if r.log.Count("cannot report to the Node") != 1 || r.log.Count("recovered") != 1 {
			t.Errorf("want one failure and one recovery in:\n%s", &r.log)
		}
	})
}

func TestAnInstanceThatReportsAgainReadsWhatTheOtherHasWritten(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Second)
		r.passWith(time.Second, nil)
		r.change(func() {
			r.conditions[report.Healthy] = condition{Type: report.Healthy, Status: "False", Message: down.Message()}
		})
		got := r.pass(time.Second, down, lost)
		r.expect("the statuses", got.statuses, "False")
		r.expect("the Events", reasonsOf(got.nodeEvents), "AdapterLost")
	})
}

func TestOnlyTheLastInstanceLeavesTheConditionsUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		isAlone, isSuperseded bool
		want                  condition
	}{
		"it is alone": {
			isAlone: true,
			want:    condition{Status: "Unknown", Message: "the plugin has stopped, and had reported: mlx5_1 is lost"},
		},
		"another instance runs": {want: condition{Status: "False", Message: "mlx5_1 is lost"}},
		"it no longer reports":  {isAlone: true, isSuperseded: true, want: condition{Status: "False", Message: "mlx5_1 is lost"}},
	} {
		t.Run(name, func(t *testing.T) {
			withReporter(t, func(r *reporting) {
				r.change(func() { r.isAlone = c.isAlone })
				r.pass(time.Second, lost)
				if c.isSuperseded {
					r.passWith(time.Second, nil)
				}
				r.stop()
				if got := r.conditions[report.Healthy]; got.Status != c.want.Status || got.Message != c.want.Message {
					t.Errorf("got %+v", got)
				}
				if got := r.conditions[report.ConfigOK]; c.want.Status == "Unknown" && got.Message != "the plugin has stopped" {
					t.Errorf("got %+v", got)
				}
			})
		})
	}
}
