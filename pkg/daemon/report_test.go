package daemon_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// conditionOf returns "status reason: message".
func conditionOf(r *simnode.Daemon) (text string) {
	r.API.With(func(o *apiserver.Objects) {
		for _, c := range o.Conditions {
			text = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
		}
	})
	return text
}

// awaitReport takes the start of the condition, and the reasons of all Events so far.
func awaitReport(r *simnode.Daemon, condition string, events ...string) {
	r.T.Helper()
	rig.Eventually(r.T, func() error {
		var reasons []string
		r.API.With(func(o *apiserver.Objects) {
			for _, e := range o.Events {
				reasons = append(reasons, e.Reason)
			}
		})
		if got := conditionOf(r); !strings.HasPrefix(got, condition) || !slices.Equal(reasons, events) {
			return fmt.Errorf("got %q and %v, want %q and %v", got, reasons, condition, events)
		}
		return nil
	})
}

func TestNodeConditionAndEventsFollowTheNode(t *testing.T) {
	r := newWithState(t, 3)
	r.Options.ReportToNode = true
	r.SetState("mlx5_2", 1, fakehost.Down) // it has never had a cable
	health := `"health": {"gracePeriodSeconds": 0}`
	r.Configure(simnode.Entry("ib", 1, health), simnode.Entry("twin", 1, health), `{"resourceName": "roce", "rdmaHcaMax": 1, "selectors": {"linkTypes": "ether"}}`)
	r.API.Answer(http.StatusInternalServerError)
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	r.AwaitLog("cannot report to the Node")
	r.API.Answer(http.StatusOK)
	awaitReport(r, "True RDMAIsHealthy: adapters in each pool: rdma/ib: 3, rdma/twin: 3, rdma/roce: 0")

	r.SetState("mlx5_0", 1, fakehost.Down)
	awaitReport(r, "False LinkDown: mlx5_0 port 1 is DOWN", "LinkDown")
	restart(r)
	r.SetState("mlx5_0", 1, fakehost.Active)
	awaitReport(r, "True", "LinkDown", "LinkDownResolved")
	r.Write(r.ConfigFile, "{")
	awaitReport(r, "False ConfigRefused", "LinkDown", "LinkDownResolved", "ConfigRefused")
}

func TestAPoolForAnAPIThatTheBinaryLacksIsAProblem(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, `"apis": "dra"`))
	r.StartWithMetrics()
	awaitReport(r, "False DRANotAvailable: rdma/ib: its apis has only", "DRANotAvailable")
	r.AwaitSeries(`pool_problem{cause="no_dra",resource="rdma/ib"} 1`)
}

func TestADRABinaryWithNoPoolForDRAIsNotReady(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2).WithDRA()
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, ""))
	r.Start()
	awaitReport(r, "False ConfigFault: no pool of the config is for DRA", "ConfigFault")
	r.AwaitReadiness(`add "apis": ["dra"]`)
	r.AwaitSlots("ib", 1, 1)
	r.AwaitDevices()
}
