package holders

import (
	"fmt"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestAReportHasTheHoldersOfItsPoolsFromTheBestSource(t *testing.T) {
	f := newFixture(t)
	c, _ := config.Parse("test", []byte(`{"configList": [
		{"resourceName": "ib", "rdmaHcaMax": 4, "devices": "ib*"}, {"resourceName": "claimed", "rdmaHcaMax": 4, "devices": "ib*", "apis": "dra"}]}`))
	in := pool.Input{Config: c, APIs: map[config.API]string{config.DevicePlugin: "", config.DRA: ""}}
	state := report.State{Snapshot: pool.Build(nil, in, time.Now())}
	expect := func(want string) {
		t.Helper()
		r := f.finder.Explain(state)
		got := "in use: unknown"
		if inUse := r.Pools[0].SlotsInUse; inUse != nil {
			got = fmt.Sprintf("in use: %d, at most: %t", *inUse, r.Pools[0].AtMost)
		}
		for _, h := range r.Holders {
			got += fmt.Sprintf(", %s (%s)", h.PodUID, h.Pod)
		}
		if got != want || r.Pools[1].SlotsInUse != nil {
			t.Errorf("got %q and %+v, want %q", got, r.Pools[1], want)
		}
	}
	expect("in use: unknown")

	ofOtherPlugin := recordOf("c")
	ofOtherPlugin.Resource = "example.com/gpu"
	f.writeCheckpoint(
		entry{uid: "running", container: "main", ids: map[int][]string{0: {"0"}}, record: recordOf("a")},
		entry{uid: "ended", container: "main", ids: map[int][]string{0: {"1"}}, record: recordOf("b")},
		entry{uid: "other", container: "main", ids: map[int][]string{0: {"0"}}, record: ofOtherPlugin},
	)
	expect("in use: 2, at most: true, running (), ended ()")

	f.serve(podWithSlots("job", "0"))
	expect("in use: 1, at most: false, running (job)")
}
