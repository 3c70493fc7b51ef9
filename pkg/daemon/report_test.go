package daemon_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// conditionOf returns RDMAConfigOK if that is False, and otherwise RDMAHealthy.
func conditionOf(r *simnode.Daemon) string {
	if config := r.API.Condition(report.ConfigOK); strings.HasPrefix(config, "False") {
		return config
	}
	return r.API.Condition(report.Healthy)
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
	if healthy := r.API.Condition(report.Healthy); !strings.HasPrefix(healthy, "True") {
		t.Error("after a typo RDMAHealthy is", healthy)
	}
	r.Stop()
	awaitReport(r, "Unknown PluginStopped", "LinkDown", "LinkDownResolved", "ConfigRefused")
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

func TestAPodHearsOfItsOwnAdapterAlone(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 1, `"allocationMode": "perDevice"`))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	for _, pod := range []string{"suffers", "unharmed"} {
		_, err := r.Kubelet.Admit(pod, "rdma/ib", 1)
		rig.Must(t, err)
	}
	r.SetPCIe("mlx5_0", "32.0 GT/s PCIe", 4)
	r.MakeFile("event")
	awaitReport(r, "False PCIeLinkSlow: mlx5_0 runs at PCIe x4 of x16", "PCIeLinkSlow", "PCIeLinkSlow")
	r.API.With(func(o *apiserver.Objects) {
		const want = "mlx5_0 runs at PCIe x4 of x16, and carries 126 of 400 Gb/s. This is a fault of the node."
		for _, e := range o.Events {
			isForThePod := string(e.InvolvedObject.UID) == fakekubelet.PodUID("suffers") && e.Message == want
			if e.InvolvedObject.Kind != "Node" && !isForThePod {
				t.Errorf("got %+v", e)
			}
		}
	})
}
