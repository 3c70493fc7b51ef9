package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestOnlyADeviceThatShouldWorkIsBlamedBesideAWorkingOne(t *testing.T) {
	inBond := withNetdevs(rdma.Netdev{Name: "p0", Port: 1, Bond: rdma.Membership{Name: "bond0"}})
	vf := ofKind(rdma.VF)
	// mlx5_0 is active all the time, so the pool stays healthy.
	for _, c := range []struct {
		name, keys  string
		before, now rdma.Device
		wantCause   Cause
		wantBlamed  bool
	}{
		{
			name: "a port has never had a cable", keys: noGrace, before: down("mlx5_1"), now: down("mlx5_1"),
			wantCause: Down,
		},
		{
			name: "a port has lost its link", keys: noGrace, before: active("mlx5_1"), now: down("mlx5_1"),
			wantCause: Down, wantBlamed: true,
		},
		{name: "a port is in its grace period", before: active("mlx5_1"), now: down("mlx5_1"), wantCause: Down},
		{
			name: "a port of a bond is down", keys: noGrace, before: down("mlx5_1", inBond),
			now:       down("mlx5_1", inBond),
			wantCause: Down, wantBlamed: true,
		},
		{
			name: "an adapter does not answer", before: down("mlx5_1"), now: unanswered("mlx5_1"),
			wantCause: NotAnswering, wantBlamed: true,
		},
		{
			name: "a PF no longer matches", before: active("mlx5_1"), now: active("mlx5_1", ofVendor("8086")),
			wantCause: Left, wantBlamed: true,
		},
		{
			name: "a VF no longer matches", before: active("mlx5_1", vf), now: active("mlx5_1", vf, ofVendor("8086")),
			wantCause: Left,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := build(nil, input(t, c.keys, hostWith(active("mlx5_0"), c.before)), atSecond(0))
			s = build(s, input(t, c.keys, hostWith(active("mlx5_0"), c.now)), atSecond(1))
			problems := s.Pools[0].DeviceProblems
			if len(problems) != 1 {
				t.Fatalf("got the problems %+v, want one", problems)
			}
			expect(t, "the cause", problems[0].Cause, c.wantCause)
			expect(t, "it is blamed", problems[0].Blame() != BlameNobody, c.wantBlamed)
		})
	}
}

func TestExclusiveModeIsNoProblemOfEachDevice(t *testing.T) {
	host := activeHost(2)
	memory := settle(input(t, "", host)).Memory
	host.Exclusive = true
	expect(t, "the causes", causesOf(settleWith(memory, input(t, "", host)).Pools[0]), nil)
}

func TestALostAdapterGoesByItsKeyOnceAnotherHasItsName(t *testing.T) {
	memory := settle(input(t, "", activeHost(3))).Memory
	p := settleWith(memory, input(t, "", hostWith(active("mlx5_1", named("mlx5_0"))))).Pools[0]
	var devices []string
	for _, problem := range p.DeviceProblems {
		devices = append(devices, problem.Device)
	}
	expect(t, "the lost devices", devices, []string{"k0", "mlx5_2"})
}

func TestAWithheldAdapterThatIsGoneIsLost(t *testing.T) {
	withheld := hostWith(active("mlx5_0"), down("mlx5_1", roce, atAddress(cardAddress)))
	for name, gone := range map[string]rdma.Host{"with its card": activeHost(1), "without its card": withCard(activeHost(1))} {
		n := newNode(t, withNetwork+needsAll).settle(withheld).settle(gone).expect(name, ofNode(Lost))
		expect(t, "the slots", slotsOf(n.pool()), bothUnhealthy)
		expect(t, "the device", n.pool().DeviceProblems[0].Device, cardAddress)
	}
}

func TestALostAdapterIsNotCalledGoneWhileItsCardIsOnTheBus(t *testing.T) {
	for want, host := range map[string]rdma.Host{"it is gone from the host": hostWith(), "its card is still on the PCI bus": withCard(hostWith())} {
		p := newNode(t, "").settle(activeHost(1, atAddress(cardAddress))).scan(host).expect("at once", ofNode(Lost)).pool()
		expectText(t, "the fact", p.DeviceProblems[0].Fact, "is lost: "+want)
	}
}
