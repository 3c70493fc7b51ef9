package report

import (
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// The commands' tests cover the answers of explain, and the daemon's the log.

func TestProblemsAreSaidOnceWithThoseOfTheNodeFirst(t *testing.T) {
	const rule = `"rdmaHcaMax": 1, "selectors": {"kinds": "pf"}, "health": {"gracePeriodSeconds": 0}`
	status := config.Status{}.After(config.ParseVersion("test", []byte(`{"configList": [{"resourceName": "faulty"},
		{"resourceName": "a", `+rule+`}, {"resourceName": "b", `+rule+`}, {"resourceName": "c", "nodeSelector": {"a": "b"}, `+rule+`}]}`)))
	host := rdma.Host{Devices: []rdma.Device{{
		Name: "mlx5_0", Key: "k0", Kind: rdma.PF, Ports: []rdma.Port{{Number: 1, State: rdma.Down}},
		Files: []rdma.File{{Kind: rdma.Uverbs}, {Kind: rdma.RDMACM}},
	}}}
	s := State{Config: status, Snapshot: pool.Settle(pool.Input{Config: status.InForce.Config, Host: host, APIs: map[config.API]string{config.DevicePlugin: ""}}, time.Now())}
	for want, problems := range map[string][]pool.Problem{
		"down no_labels faulty_entry config_fault": s.Problems(),
		"no_labels faulty_entry config_fault":      s.Blocking(),
		"down no_labels config_fault":              s.Health().Problems,
	} {
		var causes []string
		for _, p := range problems {
			causes = append(causes, string(p.Cause))
		}
		if got := strings.Join(causes, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
