package pool

import (
	"maps"
	"slices"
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

func TestADeadLinkOfALAGStaysDeadIfTheLAGDoesNotForm(t *testing.T) {
	apart := hostWith(active("mlx5_0"), down("mlx5_1"))
	n := newNode(t, "").settle(activeHost(1, asLAG(false))).settle(activeHost(1, asLAG(true)))
	n.reboot().scan(apart).expect("after the reboot", ofNode(Down))
	n.scan(activeHost(1, asLAG(true))).expect("once it forms", ofNode(BondDegraded))
	n.scan(activeHost(1, asLAG(false))).scan(activeHost(1, asLAG(true))).expect("just after a repair and a new drop", nobody)

	n = newNode(t, "").settle(activeHost(1, asLAG(true))).sighup().settle(activeHost(1, asLAG(true)))
	n.settle(apart).expect("if that link never worked, and was accepted", nobody)
}

func TestACardThatNoPoolMissesGivesNoLinkToALaterOne(t *testing.T) {
	n := newNode(t, "").settle(activeHost(2)).edit(`"exclude": {"rdmaDevices": "mlx5_1"}`)
	n.reboot().settle(activeHost(1)).reboot()
	n.scan(hostWith(active("mlx5_0"), down("mlx5_2"))).wait(time.Hour).expect("with a new card that has no cable", nobody)
}

func TestWhatGoesWhileNoPoolWantsItIsNoLoss(t *testing.T) {
	n := newNode(t, "").settle(activeHost(2)).edit(`"exclude": {"rdmaDevices": "mlx5_1"}`)
	n.settle(hostWith(active("mlx5_0"), down("mlx5_1"))).edit("").wait(time.Minute).expect("for a link", nobody)

	n = newNode(t, "").settle(activeHost(1)).settle(activeHost(1, withRate(200)))
	n.edit(`"health": {"minRateGbps": 400}`).expect("for a rate", ofConfig(Slow, Emptied))
}

func TestAnAdapterKeepsItsHistoryWhileItIsInNoPoolForAWhile(t *testing.T) {
	const keys = `"selectors": {"ifNames": "eth0"}, "nodeSelector": {"a": "b"}`
	labels := map[string]string{"a": "b"}
	for name, meanwhile := range map[string]func(n *testNode){
		"it has no name yet":    func(n *testNode) { n.reboot().scan(hostWith(down("mlx5_0"))) },
		"the labels are late":   func(n *testNode) { n.in.Labels = nil; n.restart().scan(hostWith(down("mlx5_0", roce))) },
		"the mode is exclusive": func(n *testNode) { n.scan(rdma.Host{Devices: activeHost(1, roce).Devices, Exclusive: true}) },
	} {
		n := newNode(t, keys)
		n.in.Labels = labels
		meanwhile(n.settle(activeHost(1, roce)))
		n.in.Labels = labels
		n.scan(hostWith(down("mlx5_0", roce))).wait(time.Hour).expect("when "+name, ofNode(Down))
	}
}

func TestOnlyACardThatIsDeadGetsAHistoryWithoutBeingADevice(t *testing.T) {
	stuckVF := unanswered("mlx5_1")
	stuckVF.Kind = rdma.VF
	host := withCard(hostWith(active("mlx5_0"), stuckVF))
	n := newNode(t, "").settle(host)
	expect(t, "the keys", slices.Sorted(maps.Keys(n.in.Memory.Adapters)), []string{cardAddress, "k0"})
	n.reboot().scan(withCard(activeHost(1))).expect("just after a reboot", ofNode(Dead))
}

func TestAFailureEndsOnceTheAdapterIsBackAlthoughAProblemOfTheConfigStays(t *testing.T) {
	n := newNode(t, `"health": {"minRateGbps": 800}`).settle(activeHost(1)).settle(hostWith(down("mlx5_0"))).settle(activeHost(1))
	n.scan(hostWith(down("mlx5_0"))).expect("just after a new drop", nobody)
}
