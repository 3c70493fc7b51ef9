package daemon

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func (r *rig) reportTo(api *apiserver.Server) {
	r.options.NodeName, r.options.Kubeconfig, r.options.ReportToNode = apiserver.NodeName, api.Kubeconfig, true
}

// awaitReport takes the start of "status reason: message", and the reasons of all Events so far.
func (r *rig) awaitReport(api *apiserver.Server, condition string, events ...string) {
	r.t.Helper()
	var got string
	var reasons []string
	err := r.kubelet.Await(time.Minute, func() bool {
		api.With(func(o *apiserver.Objects) {
			reasons = nil
			for _, c := range o.Conditions {
				got = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
			}
			for _, e := range o.Events {
				reasons = append(reasons, e.Reason)
			}
		})
		return strings.HasPrefix(got, condition) && slices.Equal(reasons, events)
	})
	if err != nil {
		r.t.Fatalf("got %q and %v, want %q and %v", got, reasons, condition, events)
	}
}

func TestNodeConditionAndEventsFollowTheNode(t *testing.T) {
	r := newRigWithState(t, 3)
	api := apiserver.Start(t, nil)
	r.reportTo(api)
	r.SetState("mlx5_2", 1, fakehost.Down) // it has never had a cable
	health := `"health": {"gracePeriodSeconds": 0}`
	r.configure(entry("ib", 1, health), entry("twin", 1, health), `{"resourceName": "roce", "rdmaHcaMax": 1, "selectors": {"linkTypes": "ether"}}`)
	api.Answer(http.StatusInternalServerError)
	r.start()
	r.awaitSlots("ib", 1, 1)
	r.awaitLog("cannot report to the Node")
	api.Answer(http.StatusOK)
	r.awaitReport(api, "True RDMAIsHealthy: adapters in each pool: rdma/ib: 3, rdma/twin: 3, rdma/roce: 0")

	r.SetState("mlx5_0", 1, fakehost.Down)
	r.awaitReport(api, "False LinkDown: mlx5_0 port 1 is DOWN", "LinkDown")
	r.restart()
	r.SetState("mlx5_0", 1, fakehost.Active)
	r.awaitReport(api, "True", "LinkDown", "LinkDownResolved")
	r.Write("/config/config.json", "{")
	r.awaitReport(api, "False ConfigRefused", "LinkDown", "LinkDownResolved", "ConfigRefused")
	if writes := api.Writes(); writes != 7 {
		t.Errorf("four conditions and three Events took %d writes", writes)
	}
}

func TestFlapsCauseFewWrites(t *testing.T) {
	t.Parallel()
	r, api, began := newRig(t, 1), apiserver.Start(t, nil), time.Now()
	r.reportTo(api)
	r.configure(entry("ib", 1, `"health": {"gracePeriodSeconds": 0}`))
	r.start()
	for i := range 60 {
		r.awaitSlots("ib", 1-i%2, 1)
		r.SetState("mlx5_0", 1, []string{fakehost.Down, fakehost.Active}[i%2])
		r.MakeFile(fmt.Sprint("event", i))
	}
	// An update is one condition and one Event. There are ten at once, and then one in 30 s.
	if writes, most := api.Writes(), 2*(10+int(time.Since(began)/(30*time.Second))); writes == 0 || writes > most {
		t.Errorf("30 flaps made %d writes, want at most %d", writes, most)
	}
}

func TestAProblemIsNotResolvedByARestartOrByNewWords(t *testing.T) {
	r := newRigWithState(t, 2)
	api := apiserver.Start(t, nil)
	r.reportTo(api)
	r.configure(entry("ib", 1, `"health": {"minActiveDevices": 2, "gracePeriodSeconds": 0}`))
	r.Delete("/dev/infiniband/uverbs1")
	r.start()
	r.awaitReport(api, "False AdapterWithheld", "AdapterWithheld")
	r.restart()
	r.SetState("mlx5_0", 1, fakehost.Down)
	r.awaitReport(api, "False LinkDown: mlx5_0 port 1 is DOWN", "AdapterWithheld", "LinkDown")
	r.SetState("mlx5_0", 1, fakehost.Init)
	r.awaitReport(api, "False LinkDown: mlx5_0 port 1 is INIT", "AdapterWithheld", "LinkDown", "LinkDown")
	if writes := api.Writes(); writes != 6 {
		t.Errorf("three conditions and three Events took %d writes", writes)
	}
}

func TestAPoolForAnAPIThatTheBinaryLacksIsAProblem(t *testing.T) {
	t.Parallel()
	r, api := newRig(t, 1), apiserver.Start(t, nil)
	r.reportTo(api)
	r.configure(entry("ib", 1, `"apis": "dra"`))
	r.startWithMetrics()
	r.awaitReport(api, "False DRANotAvailable: rdma/ib: its apis has only", "DRANotAvailable")
	r.awaitSeries(`pool_problem{cause="no_dra",resource="rdma/ib"} 1`)
}

func TestALikelyMistakeInForceIsAProblem(t *testing.T) {
	t.Parallel()
	r, api := newRig(t, 2), apiserver.Start(t, nil)
	r.reportTo(api)
	r.configure(entry("ib", 1, `"exlude": {"ifNames": "ib1"}`))
	r.startWithMetrics()
	r.awaitReport(api, "False ConfigMistake", "ConfigMistake")
	r.awaitSeries(`node_problem{reason="ConfigMistake"} 1`)
}
