package daemon_test

import (
	"bytes"
	"os"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestFailedScanKeepsTheLastDevices(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 3, `"deviceFiles": "uverbs"`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Write("/rdma-snapshot.json", "garbage")
	r.MakeFile("event")
	r.AwaitLog("cannot scan")
	r.AwaitGrant("mlx5_0 uverbs0")
	r.SetExclusive(false)
	r.MakeFile("another")
	r.AwaitLog("recovered")
	if lists := r.Kubelet.State("rdma/ib").Lists; lists != 1 {
		t.Errorf("sent %d lists", lists)
	}
}

func TestRateIsPolledWhereARuleNeedsIt(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 1, `"health": {"minRateGbps": 400}`))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	for range 2 { // a rescan at the start could find the first change
		r.SetRate("mlx5_0", 1, 100)
		r.AwaitSlots("ib", 0, 1)
		r.SetRate("mlx5_0", 1, 400)
		r.AwaitSlots("ib", 1, 1)
	}
}

func TestAHeldSlotOutlastsDeadLinksAndARestartOfKubelet(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 3, `"health": {"gracePeriodSeconds": 0}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	r.SetState("mlx5_0", 1, fakehost.Down)
	r.AwaitSlots("ib", 0, 3)
	r.Kubelet.Restart()
	r.AwaitSlots("ib", 1, 3)
	restart(r)
	r.AwaitSlots("ib", 1, 3)
}

func TestTheCounterOfLinkDownsIsReadOnlyForMaxFlaps(t *testing.T) {
	r := newWithState(t, 2)
	count := func(n string) {
		r.Write(r.Dir("mlx5_0")+"/ports/1/counters/link_downed", n)
	}
	count("40")
	r.Write(r.Dir("mlx5_1")+"/ports/1/counters/link_downed", "0")
	defer r.Hang(r.Dir("mlx5_1") + "/ports/1/counters/link_downed")() // a read would make the adapter not answer
	r.Configure(`{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib0", "health": {"maxFlaps": 2}}`, `{"resourceName": "b", "rdmaHcaMax": 1, "devices": "ib1"}`)
	r.Start()
	r.Await("the first count", func() bool {
		state, _ := os.ReadFile(r.Path(stateFile))
		return bytes.Contains(state, []byte(`"downs":40`))
	})
	r.AwaitSlots("ib", 1, 1)
	count("43")
	r.AwaitSlots("ib", 0, 1)
	r.ExpectLogged("mlx5_1 does not answer", 0)
}
