package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestTheStateOfAnEarlierReleaseTellsWhichLinksHaveWorked(t *testing.T) {
	host := hostWith(active("mlx5_0"), down("mlx5_1"), down("mlx5_2"))
	n := newNode(t, "")
	n.in.Memory = Memory{Pools: map[string]poolMemory{"rdma/ib": {
		entryHashes: hashesOf(n.in.Config.Pools[0]),
		Devices:     map[string]deviceMemory{"k0": {Member: true, Worked: true}, "k1": {Member: true, Worked: true}, "k2": {Member: true}},
	}}}
	n.scan(host).expect("just after the upgrade", ofNode(Down))
	n.reboot().scan(host).expect("after a reboot", ofNode(Down))
}

func TestACountOfAdaptersFromAnEarlierReleaseGetsFiveMinutes(t *testing.T) {
	n := newNode(t, "")
	n.in.BootTime = n.now
	n.in.Memory = Memory{Pools: map[string]poolMemory{"rdma/ib": {entryHashes: hashesOf(n.in.Config.Pools[0]), Awaited: 2}}}
	n.scan(activeHost(1)).expect("at first", nobody)
	n.wait(returnTime).expect("after five minutes", ofNode(Missing))
}

func TestAnEarlierReleaseDoesNotTellWhichOfTwoPortsHasWorked(t *testing.T) {
	n := newNode(t, "")
	n.in.Memory = Memory{Pools: map[string]poolMemory{"rdma/ib": {Devices: map[string]deviceMemory{"k0": {Member: true, Worked: true}}}}}
	n.settle(hostWith(down("mlx5_0", withSecondPort(rdma.InfiniBand, rdma.Active)))).expect("with an uncabled first port", nobody)
}

func TestAGracePeriodOfAnEarlierReleaseIsNoFailure(t *testing.T) {
	n := newNode(t, "")
	n.in.Memory = Memory{Pools: map[string]poolMemory{"rdma/ib": {Devices: map[string]deviceMemory{"k0": {Worked: true, GraceSince: n.now}}}}}
	n.scan(hostWith(down("mlx5_0"))).expect("just after the upgrade", nobody)
}
