package metrics

import (
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestDeviceOfTwoPoolsHasItsPortSeriesOnce(t *testing.T) {
	state := stateOf("", onlyDevicePlugin, adapter(0, rdma.Active))
	second := *state.Snapshot.Pools[0]
	second.Config.Name = "second"
	state.Snapshot.Pools = append(state.Snapshot.Pools, &second)
	expectSeries(t, newEndpoints(t, state), []string{"port_active", "port_flaps_total"},
		`port_active{device="mlx5_0",port="1",resource="rdma/ib"} 1`,
		`port_active{device="mlx5_0",port="1",resource="rdma/second"} 1`,
		`port_flaps_total{device="mlx5_0",port="1"} 0`)
}

func TestLabelThatIsNotUTF8DoesNotFailTheScrape(t *testing.T) {
	e := newEndpoints(t, nil)
	e.Version = "v\xff"
	if response := get(t, e, "/metrics"); !strings.Contains(response.Body.String(), "rdma_device_plugin_build_info{") {
		t.Errorf("got %d %s", response.Code, response.Body)
	}
}
