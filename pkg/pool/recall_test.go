package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestWhatWorkedAtShutdownGetsFiveMinutesToReturn(t *testing.T) {
	inSubnet := addressed("192.168.20.7/24")
	for _, c := range []struct {
		name, keys    string
		before, after rdma.Host
		want          Cause
	}{
		{name: "a link", before: activeHost(1), after: hostWith(inInit("mlx5_0")), want: Down},
		{name: "an adapter", before: activeHost(2), after: activeHost(1), want: Missing},
		{name: "a driver", before: activeHost(1, atAddress(cardAddress)), after: withCard(hostWith()), want: Dead},
		{name: "an address", keys: withNetwork, before: activeHost(1, inSubnet), after: activeHost(1, roce), want: Withheld},
		{name: "a file", before: activeHost(1), after: activeHost(1, withoutFile(rdma.Uverbs)), want: Withheld},
		{name: "a link of a LAG", before: activeHost(1, asLAG(false)), after: activeHost(1, asLAG(true)), want: BondDegraded},
		{
			name: "a rate", keys: `"health": {"minRateGbps": 400}`, before: activeHost(1), after: activeHost(1, withRate(200)),
			want: Slow,
		},
		{
			name: "a link that the rule needs, beside an uncabled port", keys: needsTwo,
			before: hostWith(active("mlx5_0"), active("mlx5_1"), down("mlx5_2")),
			after:  hostWith(active("mlx5_0"), down("mlx5_1"), down("mlx5_2")), want: Down,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, c.keys).settle(c.before).reboot().scan(c.after)
			n.wait(returnTime-time.Second).expect("in the first minutes", nobody)
			n.wait(time.Second).expect("after five minutes", ofNode(c.want))
		})
	}
}

func TestANodeWithNoEarlierBootGetsNoFiveMinutes(t *testing.T) {
	n := newNode(t, "")
	n.in.BootTime = n.now
	n.scan(activeHost(2)).scan(activeHost(1)).expect("after the loss", ofNode(Lost))
}

func TestOnlyTheLinkThatHadFailedGetsNoTimeAfterAReboot(t *testing.T) {
	n := newNode(t, perDevice).settle(activeHost(2)).settle(hostWith(active("mlx5_0"), down("mlx5_1")))
	n.reboot().scan(hostWith(down("mlx5_0"), down("mlx5_1"))).expect("while both are down", ofNode(Down))
	expect(t, "the slots", slotsOf(n.pool()), slots{healthy: []string{"k0-0", "k0-1"}, unhealthy: []string{"k1-0", "k1-1"}})
	n.scan(hostWith(down("mlx5_0"), active("mlx5_1"))).expect("once the dead link is mended", nobody)
}

func TestAShortDropIsALossAndBlamesNobody(t *testing.T) {
	inSubnet := addressed("192.168.20.7/24")
	for _, c := range []struct {
		name, keys     string
		sound, dropped rdma.Host
		grace          time.Duration
		want           Cause
	}{
		{name: "the default rule", sound: activeHost(1), dropped: hostWith(down("mlx5_0")), grace: 10 * time.Second, want: Down},
		{
			name: "no rule", keys: `"health": false`, sound: activeHost(1), dropped: hostWith(down("mlx5_0")),
			grace: 10 * time.Second, want: Down,
		},
		{
			name: "the address goes too", keys: withNetwork + `"health": {"gracePeriodSeconds": 30}`,
			sound: activeHost(1, inSubnet), dropped: hostWith(down("mlx5_0", roce)), grace: 30 * time.Second, want: Down,
		},
		{
			name: "a link of a LAG", sound: activeHost(1, asLAG(false)), dropped: activeHost(1, asLAG(true)),
			grace: 10 * time.Second, want: BondDegraded,
		},
		{
			name: "the driver makes its device again", keys: noGrace, sound: activeHost(1, atAddress(cardAddress)),
			dropped: withCard(hostWith(), nicOfModel("15b3", "1021")), grace: 10 * time.Second, want: Lost,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, c.keys)
			for range 2 { // each drop gets a whole grace period
				n.settle(c.sound).scan(c.dropped).wait(c.grace-time.Second).expect("during the grace period", nobody)
				expect(t, "it is a loss", n.pool().DeviceProblems[0].IsLoss(), true)
			}
			n.wait(time.Second).expect("after the grace period", ofNode(c.want))
		})
	}
}

func TestVFsDoNotCount(t *testing.T) {
	vf := ofKind(rdma.VF)
	for name, c := range map[string]struct {
		keys string
		host rdma.Host
		want blames
	}{
		"one is gone":          {host: activeHost(1, vf)},
		"one is down":          {host: hostWith(active("mlx5_0", vf), down("mlx5_1", vf))},
		"a needed one is gone": {keys: needsAll, host: activeHost(1, vf), want: ofConfig(Lost)},
		"a needed one is down": {keys: needsAll, host: hostWith(active("mlx5_0", vf), down("mlx5_1", vf)), want: ofConfig(Down)},
	} {
		n := newNode(t, c.keys).settle(activeHost(2, vf)).settle(c.host).expect("when "+name, c.want)
		expect(t, name+": its pods hear of it", n.pool().DeviceProblems[0].IsLoss(), true)
	}
}

func TestAHookOrASpecIsTheNodesFaultOnlyIfTheSameSetupHasWorked(t *testing.T) {
	fails := map[string]string{"rdma/ib": "the disk is full"}
	withCDI := func(n *testNode) { n.in.UseCDI = true }
	for _, c := range []struct {
		name, keys string
		start      func(*testNode)
		change     func(*testNode)
		want       blames
	}{
		{name: "the hook has run", keys: memlock, want: ofNode(NoCDISpec)},
		{name: "the hook has run with networks", keys: withNetwork, want: ofNode(NoCDISpec)},
		{name: "the spec was written", start: withCDI, want: ofNode(NoCDISpec)},
		{name: "a first --use-cdi", change: withCDI, want: ofConfig(NoCDISpec)},
		{name: "a first --use-cdi beside the hook", keys: memlock, change: withCDI, want: ofConfig(NoCDISpec)},
		{name: "another --hook-dir", keys: memlock, change: func(n *testNode) { n.in.HookDir = "/noexec" }, want: ofConfig(NoCDISpec)},
		{
			name: "a first memlock", start: withCDI, change: func(n *testNode) { n.in.Config = configOf(t, entry(memlock)) },
			want: ofConfig(NoCDISpec),
		},
		{
			name: "SIGHUP", keys: memlock, change: func(n *testNode) { n.in.Memory = n.in.Memory.Accepting(n.in.Host, n.now) },
			want: ofConfig(NoCDISpec),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			n, host := newNode(t, c.keys), activeHost(1, addressed("192.168.20.7/24"))
			if c.start != nil {
				c.start(n)
			}
			n.settle(host)
			if c.change != nil {
				c.change(n)
			}
			n.in.Unwritten = fails
			n.settle(host).expect("after the failure", c.want)
			n.reboot().scan(hostWith()).scan(host).expect("after a reboot", c.want)
		})
	}
}

func TestAnEditThatAsksForWhatTheNodeNeverHadBlamesTheConfig(t *testing.T) {
	const otherNetwork = `"networks": [{"hostSubnet": "192.168.12.0/24", "podSubnet": "10.12.0.0/16"}], `
	first, second := addressed("192.168.20.7/24"), addressed("192.168.12.7/24")
	n := newNode(t, withNetwork).settle(activeHost(1, first, withoutFile(rdma.Umad)))
	n.edit(otherNetwork).expect("after a typo", ofConfig(Withheld, Emptied))
	n.reboot().scan(activeHost(1, first)).wait(time.Hour).expect("after a reboot", ofConfig(Withheld, Emptied))
	n.settle(activeHost(1, second)).expect("once the host has moved to that subnet", nobody)
	n.edit(withNetwork).expect("when the old subnet comes back", ofConfig(Withheld, Emptied))

	n = newNode(t, "").settle(activeHost(1, withoutFile(rdma.Umad)))
	n.edit(`"deviceFiles": ["uverbs", "umad"]`).expect("without ib_umad", ofConfig(Withheld, Emptied))
}

func TestAnEditDoesNotTurnWhatNoPoolHasUsedIntoALoss(t *testing.T) {
	withoutUmad := activeHost(1, withoutFile(rdma.Umad))
	n := newNode(t, "").settle(activeHost(1)).settle(withoutUmad)
	n.edit(`"deviceFiles": ["uverbs", "umad"]`).expect("for a file", ofConfig(Withheld, Emptied))

	secondPort := withNetdevs(rdma.Netdev{Name: "eth0d1", Role: rdma.Own, Port: 2})
	twoPorts := activeHost(1, addressed("192.168.20.7/24"), withSecondPort(rdma.Ethernet, rdma.Active), secondPort)
	n = newNode(t, withNetwork+`"selectors": {"ifNames": "eth0"}`).settle(twoPorts)
	n.edit(withNetwork+`"selectors": {"ifNames": "eth0d1"}`).expect("for the address of another port", ofConfig(Withheld, Emptied))
}

func TestATypoAndItsUndoForgetNoLostAddress(t *testing.T) {
	n := newNode(t, withNetwork).settle(activeHost(1, addressed("192.168.20.7/24"))).settle(activeHost(1, roce))
	n.edit(`"networks": [{"hostSubnet": "192.168.12.0/24", "podSubnet": "10.12.0.0/16"}]`)
	n.edit(withNetwork).expect("after the undo", ofNode(Withheld))
}

func TestAnInterfaceNameThatPassesToAPlainNICBlamesTheConfig(t *testing.T) {
	swapped := activeHost(1, withInterface("eth1"))
	swapped.PlainNICs = []rdma.NIC{{Names: []string{"eth0"}}}
	n := newNode(t, `"selectors": {"ifNames": "eth0"}`).settle(activeHost(1, roce))
	n.reboot().scan(swapped).wait(time.Hour).expect("after the reboot", ofConfig(Missing, NoDriver))
}
