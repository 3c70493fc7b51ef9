package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestALinkCountsOnlyIfAPoolHasHadIt(t *testing.T) {
	const onlyFirst = `"selectors": {"rdmaDevices": "mlx5_0"}`
	oneDown := hostWith(active("mlx5_0"), down("mlx5_1"))
	newNode(t, onlyFirst).settle(activeHost(2)).settle(oneDown).edit("").wait(time.Minute).expect("of a link that no pool had", nobody)

	n := newNode(t, "").settle(activeHost(2)).settle(oneDown)
	n.edit(onlyFirst).expect("while no pool has it", nobody)
	n.edit("").expect("once a pool has it again", ofNode(Down))
}

func TestTheStateOfAnEarlierReleaseTellsWhichLinksHaveWorked(t *testing.T) {
	host := hostWith(active("mlx5_0"), down("mlx5_1"), down("mlx5_2"))
	n := newNode(t, "")
	n.in.Memory = Memory{Pools: map[string]poolMemory{"rdma/ib": {
		entryHashes: hashesOf(n.in.Config.Pools[0]),
		Devices:     map[string]deviceMemory{"k0": {Member: true, Worked: true}, "k1": {Member: true, Worked: true}, "k2": {Member: true}},
	}}}
	n.settle(host).expect("after the upgrade", ofNode(Down))
	n.reboot().scan(host).expect("after a reboot", ofNode(Down))
}

func TestACountOfAdaptersFromAnEarlierReleaseGetsFiveMinutes(t *testing.T) {
	n := newNode(t, "")
	n.in.BootTime = n.now
	n.in.Memory = Memory{Pools: map[string]poolMemory{"rdma/ib": {entryHashes: hashesOf(n.in.Config.Pools[0]), Awaited: 2}}}
	n.scan(activeHost(1)).expect("at first", nobody)
	n.wait(returnTime).expect("after five minutes", ofNode(Missing))
}

func TestAFailureOutlastsAnInstanceThatHasNoAnswerYet(t *testing.T) {
	oneDown := hostWith(active("mlx5_0"), down("mlx5_1"))
	isPending := func(d *rdma.Device) { d.Pending = true }
	n := newNode(t, "").settle(activeHost(2)).settle(oneDown)
	n.reboot().scan(hostWith(active("mlx5_0"), device("mlx5_1", rdma.Unknown, isPending))).expect("while it is pending", nobody)
	n.scan(oneDown).expect("once it has answered", ofNode(Down))
}

func TestTheNodeForgetsTheAdaptersThatNoPoolHasHad(t *testing.T) {
	const onlyFirst = `"selectors": {"rdmaDevices": "mlx5_0"}`
	n := newNode(t, onlyFirst).settle(hostWith(active("mlx5_0"), active("mlx5_1"), active("mlx5_2", ofKind(rdma.VF))))
	expect(t, "the histories at first", len(n.in.Memory.Adapters), 2)
	n.reboot().settle(activeHost(1)).reboot()
	expect(t, "the histories after a boot without it", len(n.in.Memory.Adapters), 1)
	n.settle(activeHost(2)).settle(activeHost(1))
	expect(t, "the histories once it has gone", len(n.in.Memory.Adapters), 1)
}
