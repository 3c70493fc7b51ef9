package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestOnlyTheSameSelectorsMissAdaptersAfterAReboot(t *testing.T) {
	threePFsAndAVF := hostWith(active("mlx5_0"), active("mlx5_1"), active("mlx5_2"), active("mlx5_3", ofKind(rdma.VF)))
	afterTwoReboots := settle(input(t, needsAll, threePFsAndAVF)).Memory.AfterReboot().AfterReboot()
	missing := []Cause{Missing}
	for _, c := range []struct {
		name, keys string
		host       rdma.Host
		wantCauses []Cause
		wantSlots  slots
	}{
		{
			name: "three are back with new keys", keys: needsAll,
			host: hostWith(active("mlx5_4"), active("mlx5_5"), active("mlx5_6")), wantSlots: bothHealthy,
		},
		{name: "two are back", host: activeHost(2), wantCauses: missing, wantSlots: bothHealthy},
		{
			name: "two are back, and all are needed", keys: needsAll, host: activeHost(2),
			wantCauses: missing, wantSlots: bothUnhealthy,
		},
		{
			name:       "a VF does not stand in for a PF",
			host:       hostWith(active("mlx5_0"), active("mlx5_1"), active("mlx5_3", ofKind(rdma.VF))),
			wantCauses: missing, wantSlots: bothHealthy,
		},
		{name: "none is back", host: hostWith(), wantCauses: missing, wantSlots: noSlots},
		{
			name: "exclude has changed", keys: needsAll + `"exclude": {"rdmaDevices": "mlx5_2"}`,
			host: activeHost(2), wantSlots: bothHealthy,
		},
		{
			name: "the selectors have changed", keys: needsAll + `"selectors": {"kinds": "pf"}`,
			host: activeHost(2), wantSlots: bothHealthy,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, c.keys, c.host)
			first := settleWith(afterTwoReboots, in)
			for scan, s := range map[string]*Snapshot{"first": first, "second": settleWith(first.Memory, in)} {
				expect(t, "the causes at the "+scan+" scan", causesOf(s.Pools[0]), c.wantCauses)
				expect(t, "the slots at the "+scan+" scan", slotsOf(s.Pools[0]), c.wantSlots)
			}
		})
	}
}

func TestAfterARebootTheWithheldUplinkIsNotMissed(t *testing.T) {
	whole := routed(activeHost(3, roce), "eth0")
	withoutLast := routed(activeHost(2, roce), "eth0")
	withoutUplink := routed(hostWith(active("mlx5_1", roce), active("mlx5_2", roce)), "eth0")
	for _, c := range []struct {
		name, keysBefore string
		host             rdma.Host
		wantCauses       []Cause
	}{
		{name: "it was a member", host: whole},
		{name: "it was a member, and another is gone", host: withoutLast, wantCauses: []Cause{Missing}},
		{name: "it was withheld", keysBefore: withholds, host: whole},
		{
			name: "it was withheld, and another is gone", keysBefore: withholds, host: withoutLast,
			wantCauses: []Cause{Missing},
		},
		{name: "it was withheld, and its RDMA driver is not loaded", keysBefore: withholds, host: withoutUplink},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, withholds, c.host)
			first := settleWith(settle(input(t, c.keysBefore, whole)).Memory.AfterReboot(), in)
			second := settleWith(first.Memory, in) // it must not count the uplink again
			expect(t, "the causes", causesOf(second.Pools[0]), c.wantCauses)
		})
	}
}

func TestALAGThatFormsLateHidesNoMissingAdapter(t *testing.T) {
	lag := active("mlx5_0", asLAG(false))
	n := newNode(t, "").settle(hostWith(lag, active("mlx5_2")))
	n.reboot().scan(activeHost(2)).scan(hostWith(lag)).wait(time.Hour).expect("after the reboot", ofNode(Missing))
}

func TestAWithheldAdapterHidesNoMissingOne(t *testing.T) {
	uncabled := down("mlx5_2", roce)
	n := newNode(t, withNetwork).settle(hostWith(active("mlx5_0"), active("mlx5_1"), uncabled))
	n.reboot().scan(hostWith(active("mlx5_0"), uncabled)).wait(time.Hour).expect("after the reboot", ofNode(Missing))
	n.restart().scan(hostWith(active("mlx5_0"), down("mlx5_2", roce, netlinkPending))).expect("while it is pending", ofNode(Missing))
	n.scan(hostWith(active("mlx5_0"), uncabled)).expect("after a restart", ofNode(Missing))
}

func TestAnAdapterThatIsWithheldSinceTheRebootIsMissingFromAGrant(t *testing.T) {
	n := newNode(t, perDevice).settle(activeHost(2))
	n.reboot().settle(hostWith(active("mlx5_0"), active("mlx5_1", withoutFile(rdma.Uverbs))))
	expect(t, "the missing adapters", allocate(t, n.pool(), "k0-0", "k0-1").Missing, 1)
}

func TestAnEditThatChangesNoMemberForgetsNoMissingAdapter(t *testing.T) {
	n := newNode(t, "").settle(activeHost(3)).settle(activeHost(2)).reboot().settle(activeHost(2))
	n.edit(`"exclude": {"rdmaDevices": "storage"}`).expect("after the edit", ofNode(Missing))
	expectText(t, "the fact", n.pool().OtherProblems[0].Fact, "before the reboot (not back: k2)")
	n.edit(`"exclude": {"rdmaDevices": "mlx5_1"}`).expect("after an edit that changes the members", nobody)
}
