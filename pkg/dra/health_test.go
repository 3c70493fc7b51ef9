package dra_test

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestHealthIsSentAgainAndAgainDuringAnUpgrade(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	r.Start()
	r.AwaitReadiness("")
	next := r.NewDaemon().WithDRA()
	configure(next, `"apis": "dra"`)
	next.Start()
	next.AwaitReadiness("")
	rig.Must(t, r.Kubelet.AwaitHealthReports(6))
}
