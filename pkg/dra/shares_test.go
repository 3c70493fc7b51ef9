package dra_test

import (
	"fmt"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestOnlyAnEarlierClaimIsPreparedOnAWithheldUplink(t *testing.T) {
	for mode, device := range map[string]string{"perDevice": first, "allDevices": "all"} {
		t.Run(mode, func(t *testing.T) {
			r := newNode(t, 0, "")
			r.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:13:00.0", Ports: fakehost.RoCE("eth0")})
			r.SetDefaultRoute("eth0")
			withholdUplink := func(withhold bool) {
				r.Configure(fmt.Sprintf(`{"resourceName": "ib", "rdmaHcaMax": 3, "selectors": {"linkTypes": "ether"},
					"apis": "dra", "allocationMode": %q, "withholdUplink": %t, %s}`, mode, withhold, plainGrant))
			}
			withholdUplink(false)
			r.Start()
			r.AwaitReadiness("")
			r.AwaitDevices(device)
			expectContainer(t, inject(r, prepare(r, "earlier", device), wholeClaim), withFirst)

			withholdUplink(true)
			r.AwaitDevices()
			expectContainer(t, inject(r, prepare(r, "earlier", device), wholeClaim), withFirst)
			expectRefusal(t, prepare(r, "new", device), "cannot be given")
			expectRefusal(t, prepare(r, "earlier", second), "cannot be given")
		})
	}
}

func TestEarlierClaimIsNotPreparedOnALostAdapter(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	expectContainer(t, inject(r, prepare(r, "claim", second), wholeClaim), withSecond)
	r.Remove("mlx5_1")
	r.Await("the loss", func() bool { // on its way out, an adapter may first count as down
		health, _ := r.Kubelet.Health()
		return len(health) == 2 && strings.Contains(health[1].GetMessage(), "is lost")
	})
	expectRefusal(t, prepare(r, "claim", second), "the device "+second+" of rdma/ib cannot be given: mlx5_1")
}

func TestClaimIsPreparedOnADeadPort(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.SetState("mlx5_1", 1, fakehost.Down)
	r.Start()
	r.AwaitReadiness("")
	r.AwaitDevices(first)
	expectContainer(t, inject(r, prepare(r, "claim", second), wholeClaim), withSecond)
}

func TestClaimIsNotPreparedFromAnUnknownPool(t *testing.T) {
	r := newNode(t, 1, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.API.Allocate("claim", simnode.DRAPool("removed"), first)
	results, err := r.Kubelet.Prepare("claim")
	rig.Must(t, err)
	expectRefusal(t, results["claim"], "the pool worker/rdma-removed is no longer configured for DRA")
}
