package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAnAdapterWithANewAddressTakesOverTheLinkOfAnother(t *testing.T) {
	before := hostWith(active("mlx5_0"), down("mlx5_1"), active("mlx5_2", withRate(200)), active("mlx5_3", roce))
	slower := withRate(200)
	for _, c := range []struct {
		name  string
		after rdma.Host
		want  blames
	}{
		{name: "all work as before", after: hostWith(down("mlx5_4"), active("mlx5_5", slower), active("mlx5_6"), active("mlx5_7", roce))},
		{
			name: "a link is dead", after: hostWith(down("mlx5_4"), down("mlx5_5"), active("mlx5_6"), active("mlx5_7", roce)),
			want: ofNode(Down),
		},
		{
			name:  "a link of another layer does not replace it",
			after: hostWith(active("mlx5_4"), active("mlx5_5"), active("mlx5_6"), down("mlx5_7", roce)), want: ofNode(Down),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, "").settle(before).reboot().scan(c.after).wait(time.Hour).expect("after the reboot", c.want)
			n.reboot().scan(c.after).expect("just after the next reboot", c.want)
			expect(t, "the number of histories", len(n.in.Memory.Adapters), 4)
		})
	}
}

func TestADeadLinkStaysDeadUnderANewAddress(t *testing.T) {
	n := newNode(t, "").settle(activeHost(2)).settle(hostWith(down("mlx5_0"), active("mlx5_1")))
	n.reboot().scan(hostWith(active("mlx5_2"), down("mlx5_3"))).expect("just after the reboot", ofNode(Down))

	n.reboot().scan(hostWith(active("mlx5_4"), active("mlx5_5"))).expect("once it is mended", nobody)
	n.reboot().scan(hostWith(down("mlx5_4"), down("mlx5_5"))).expect("while the links come up in the next boot", nobody)
}

func TestSelectorsThatMissAnAdapterThatIsBackBlameTheConfig(t *testing.T) {
	n := newNode(t, `"selectors": {"rdmaDevices": "mlx5_*"}`).settle(activeHost(2))
	n.reboot().scan(hostWith(active("mlx5_0"), active("mlx5_1", named("ibp1")))).expect("while it may still get its name", nobody)
	n.wait(time.Hour).expect("later", ofConfig(Missing))
	expectText(t, "the fact", n.pool().OtherProblems[0].Fact, "although all adapters are on the host")
}

func TestAnAdapterThatNoPoolSelectsDoesNotTakeThePlaceOfADeadLink(t *testing.T) {
	other := ofVendor("8086")
	n := newNode(t, "").settle(hostWith(active("mlx5_0"), down("mlx5_1", other)))
	n.reboot().scan(hostWith(down("mlx5_2", other), down("mlx5_3"))).wait(time.Hour).expect("after the reboot", ofNode(Down))
}

func TestAMendedLinkUnderANewAddressGetsItsGracePeriodAgain(t *testing.T) {
	n := newNode(t, "").settle(activeHost(1)).settle(hostWith(down("mlx5_0")))
	n.reboot().scan(hostWith(active("mlx5_1"))).wait(time.Hour).scan(hostWith(down("mlx5_1"))).expect("just after a drop", nobody)
}
