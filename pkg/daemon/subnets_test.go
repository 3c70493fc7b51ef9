package daemon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// newRoCENode has one adapter, whose link eth0 has an address on the rail 192.168.20.0/24.
func newRoCENode(t *testing.T) *simnode.Daemon {
	t.Helper()
	t.Parallel()
	r := simnode.New(t, 0)
	r.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0", Ports: fakehost.RoCE("eth0")})
	r.Write("/rdma-snapshot.json", `{"version": 1, "subnets": {"eth0": ["192.168.20.7/24"]}}`)
	giveHookDir(r)
	return r
}

// roceEntry returns the pool rdma/ib. Without a podSubnet it has no network.
func roceEntry(slots int, podSubnet string) string {
	networks := ""
	if podSubnet != "" {
		networks = fmt.Sprintf(`{"hostSubnet": "192.168.20.0/24", "podSubnet": %q}`, podSubnet)
	}
	return fmt.Sprintf(`{"resourceName": "ib", "rdmaHcaMax": %d, "devices": "eth0", "networks": [%s]}`, slots, networks)
}

// showGID puts an address into the adapter's GID table, on an interface of the hook or on another.
func showGID(r *simnode.Daemon, address string, isOfHook bool) {
	r.T.Helper()
	host, err := inventory.Scan(r.Root, nil)
	rig.Must(r.T, err)
	netdev := "net1"
	if isOfHook {
		netdev = grant.InterfaceName(host.Devices[0].Netdevs[0].Index)
	}
	r.SetGID("mlx5_0", 4, address, netdev)
}

func TestARailGetsAnotherPodSubnetOnlyOnceItsPodsHaveEnded(t *testing.T) {
	const first, second = "10.20.0.0/16", "10.30.0.0/16"
	const byNetwork, byAddress = "still have addresses in its podSubnet " + first, "pods on eth0 still have addresses outside it"
	for name, c := range map[string]struct {
		// A pod is admitted if isAdmitted is set. kubelet lists it, unless isUnconfirmed is set too.
		isAdmitted, isUnconfirmed bool
		gid                       string
		isOtherInterface          bool
		// The network leaves the config in an edit of its own if inTwoEdits is set.
		inTwoEdits bool
		podSubnet  string
		refusal    string
	}{
		"no pod":                               {podSubnet: second},
		"a GID":                                {gid: "10.20.7.9", isOtherInterface: true, podSubnet: second, refusal: byNetwork},
		"a GID, and two edits":                 {gid: "10.20.7.9", inTwoEdits: true, podSubnet: second, refusal: byAddress},
		"a GID, and the same network again":    {gid: "10.20.7.9", inTwoEdits: true, podSubnet: first},
		"a GID that the hook has not made":     {gid: "10.20.7.9", isOtherInterface: true, inTwoEdits: true, podSubnet: second},
		"a GID of IPv6":                        {gid: "fe80::1", inTwoEdits: true, podSubnet: second},
		"a pod with no GID":                    {isAdmitted: true, podSubnet: second, refusal: byNetwork},
		"a pod with no GID, and two edits":     {isAdmitted: true, inTwoEdits: true, podSubnet: second, refusal: byNetwork},
		"a pod, and the same network again":    {isAdmitted: true, inTwoEdits: true, podSubnet: first},
		"a pod that only the checkpoint lists": {isAdmitted: true, isUnconfirmed: true, podSubnet: second},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoCENode(t)
			r.Configure(roceEntry(1, first))
			r.Start()
			r.AwaitSlots("ib", 1, 1)
			if c.isAdmitted {
				_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
				rig.Must(t, err)
			}
			if c.isUnconfirmed {
				r.Delete("/var/lib/kubelet/pod-resources/kubelet.sock")
			}
			if c.gid != "" {
				showGID(r, c.gid, !c.isOtherInterface)
			}
			if c.inTwoEdits {
				r.Configure(roceEntry(2, ""))
				r.AwaitSlots("ib", 2, 2)
			}

			r.Configure(roceEntry(3, c.podSubnet))
			if c.refusal != "" {
				r.AwaitLog(c.refusal)
				r.Kubelet.DeletePods()
				r.Delete(r.Dir("mlx5_0") + "/ports/1/gids")
			}
			r.Await("the edit", func() bool {
				r.HangUp() // in place of the next poll
				return len(r.Kubelet.State("rdma/ib").Healthy()) == 3
			})
			if c.refusal == "" {
				r.ExpectLogged("keeping the last good config", 0)
			}
		})
	}
}

func TestAPodRangeCanChangeUnderRunningPodsButNotBecomeAPodSubnet(t *testing.T) {
	withRange := func(slots int, lastBits string) string {
		return strings.Replace(roceEntry(slots, lastBits), "podSubnet", "podRange", 1)
	}
	r := newRoCENode(t)
	r.Configure(withRange(1, "0.0.0.16/28"))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	showGID(r, "192.168.20.17", true)
	r.Configure(withRange(2, "0.0.0.128/25"))
	r.AwaitSlots("ib", 2, 2)
	r.Configure(roceEntry(3, "10.20.0.0/16"))
	r.AwaitLog("the network 192.168.20.0/24, and pods still have addresses in it")
}

func TestAnEditThatWasRefusedStaysRefusedAtARestartAndLeavesNoBlockedRead(t *testing.T) {
	r := newRoCENode(t)
	r.Configure(roceEntry(1, "10.20.0.0/16"))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	showGID(r, "10.20.7.9", true)
	r.Configure(roceEntry(3, "10.30.0.0/16"))
	restart(r)
	r.AwaitSlots("ib", 1, 1)

	state := r.Dir("mlx5_0") + "/ports/1/state"
	defer r.Hang(state)()
	r.AwaitLog("mlx5_0 does not answer")
	for range 4 { // each makes the judge look at the edit again
		r.HangUp()
	}
	if open := descriptorsOf(r.Path(state)); open != 2 || !strings.Contains(r.Log.String(), "drain the node") { // one is the test's
		t.Errorf("the stuck file is open %d times, want 2", open)
	}
}
