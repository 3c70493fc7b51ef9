package pool

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Operators drain nodes by these blames, and write alerts for these reasons.
func TestEachCauseGetsItsBlameWithAndWithoutAHistory(t *testing.T) {
	type row struct {
		Reason        string
		NeverHad, Had Blame
	}
	node := func(reason string) row { return row{Reason: reason, NeverHad: BlameNode, Had: BlameNode} }
	config := func(reason string) row { return row{Reason: reason, NeverHad: BlameConfig, Had: BlameConfig} }
	byHistory := func(reason string) row { return row{Reason: reason, NeverHad: BlameConfig, Had: BlameNode} }
	none := row{NeverHad: BlameNobody, Had: BlameNobody}
	table := map[Cause]row{
		NotAnswering: node("AdapterNotAnswering"),
		NarrowPCIe:   node("PCIeLinkSlow"),
		BondDegraded: node("BondLinkDown"),
		Renumbered:   node("AddressChanged"),
		ShortGrant:   node("AdapterMissing"),
		ScanFailed:   node("ScanFailed"),

		Lost:       byHistory("AdapterLost"),
		Left:       byHistory("AdapterLeftPool"),
		Withheld:   byHistory("AdapterWithheld"),
		Down:       byHistory("LinkDown"),
		Slow:       byHistory("LinkSlow"),
		Flapping:   byHistory("LinkFlapping"),
		NoDriver:   byHistory("RDMADriverMissing"),
		Dead:       byHistory("AdapterDead"),
		Missing:    byHistory("AdapterMissing"),
		Exclusive:  byHistory("ExclusiveMode"),
		NoCDISpec:  byHistory("CDISpecNotWritten"),
		NotServing: byHistory("NotServing"),
		HookFailed: byHistory("HookFailed"),

		InterfaceLost: {Reason: "InterfaceLost", NeverHad: BlameNobody, Had: BlameNobody},

		Unmet:         config("TooFewAdapters"),
		Emptied:       config("PoolHasNoSlots"),
		UplinkKept:    config("ConfigRefused"),
		ConfigRefused: config("ConfigRefused"),
		ConfigFault:   config("ConfigFault"),
		TooManySlots:  config("PoolRefused"),
		TooLong:       config("PoolRefused"),
		NoHookDir:     config("PoolRefused"),
		NoDRA:         config("DRANotAvailable"),
		NoLabels:      config("NotServing"),
		NoAPIServer:   config("NotServing"),

		Pending: none, Unnamed: none, AwaitingRoute: none, NotScanned: none, NoDevices: none, NoMembers: none,
		NoSlots: none, TooFewDevices: none, Retired: none, OtherNodes: none, FaultyEntry: none,
	}
	expect(t, "the causes", slices.Sorted(maps.Keys(table)), slices.Sorted(maps.Keys(meanings)))
	for cause, want := range table {
		neverHad, had := Problem{Cause: cause}, Problem{Cause: cause, History: Had}
		expect(t, string(cause), row{Reason: cause.Meaning().Reason, NeverHad: neverHad.Blame(), Had: had.Blame()}, want)
		expect(t, string(cause)+" is in doubt", neverHad.IsInDoubt(), want.NeverHad != want.Had)
		expect(t, string(cause)+" is in doubt with a history", had.IsInDoubt(), false)
	}
}

func TestTheOtherHistoriesNeverBlameTheNode(t *testing.T) {
	for _, c := range []struct {
		name      string
		problem   Problem
		wantBlame Blame
		wantLoss  bool
	}{
		{name: "an uncabled port", problem: Problem{Cause: Down, Spare: true}, wantBlame: BlameNobody},
		{name: "a dead link that no rule needs", problem: Problem{Cause: Down, History: Had, Spare: true}, wantLoss: true},
		{name: "a link that may return", problem: Problem{Cause: Down, History: Returning}, wantBlame: BlameNobody, wantLoss: true},
		{name: "an accepted fault", problem: Problem{Cause: NarrowPCIe, History: Accepted}, wantBlame: BlameNobody},
		{name: "a VF", problem: Problem{Cause: Lost, History: HadVirtual, Spare: true}, wantBlame: BlameNobody, wantLoss: true},
		{name: "a VF that a rule needs", problem: Problem{Cause: Lost, History: HadVirtual}, wantBlame: BlameConfig, wantLoss: true},
	} {
		expect(t, c.name+": the blame", c.problem.Blame(), c.wantBlame)
		expect(t, c.name+": it is a loss", c.problem.IsLoss(), c.wantLoss)
	}
}

// Each fault is shown to a new node, and to one that was sound before. The second node then reboots, and its fault is accepted.
func TestTheSameFaultIsTheNodesOnlyIfTheNodeHasKnownBetter(t *testing.T) {
	beside := func(d rdma.Device) rdma.Host { return hostWith(active("mlx5_0"), d) }
	withNIC := func(host rdma.Host) rdma.Host {
		host.PlainNICs = []rdma.NIC{{Names: []string{"eth1"}}}
		return host
	}
	inSubnet := addressed("192.168.20.7/24")
	for _, c := range []struct {
		name, keys    string
		sound, broken rdma.Host
		// wantNew is for the new node. The other one has wantLost, and wantRebooted after its reboot if that differs.
		wantNew, wantLost, wantRebooted, wantAccepted blames
	}{
		{name: "a link", sound: activeHost(2), broken: beside(down("mlx5_1")), wantLost: ofNode(Down)},
		{
			name: "a link that the rule needs", keys: needsTwo, sound: activeHost(2), broken: beside(down("mlx5_1")),
			wantNew: ofConfig(Down), wantLost: ofNode(Down), wantAccepted: ofConfig(Down),
		},
		{
			name:  "one link of two",
			sound: activeHost(1, withSecondPort(rdma.InfiniBand, rdma.Active)), broken: activeHost(1, withSecondPort(rdma.InfiniBand, rdma.Down)),
			wantLost: ofNode(Down),
		},
		{
			name: "a link and its address", keys: withNetwork,
			sound: beside(active("mlx5_1", inSubnet)), broken: beside(down("mlx5_1", roce)), wantLost: ofNode(Down),
		},
		{
			name: "the only link beside the uplink", keys: withholds,
			sound: routed(activeHost(2, roce), "eth0"), broken: routed(hostWith(active("mlx5_0", roce), down("mlx5_1", roce)), "eth0"),
			wantLost: ofNode(Down),
		},
		{
			name: "an address", keys: withNetwork, sound: activeHost(1, inSubnet), broken: activeHost(1, roce),
			wantNew: ofConfig(Withheld), wantLost: ofNode(Withheld), wantAccepted: ofConfig(Withheld),
		},
		{
			name: "a device file", sound: activeHost(1), broken: activeHost(1, withoutFile(rdma.RDMACM)),
			wantNew: ofConfig(Withheld), wantLost: ofNode(Withheld), wantAccepted: ofConfig(Withheld),
		},
		{
			name: "a usable name", sound: activeHost(1), broken: activeHost(1, named("a,b")),
			wantNew: ofConfig(Withheld), wantLost: ofNode(Withheld), wantAccepted: ofConfig(Withheld),
		},
		{
			name: "a rate", keys: `"health": {"minRateGbps": 400}`, sound: activeHost(1), broken: activeHost(1, withRate(200)),
			wantNew: ofConfig(Slow), wantLost: ofNode(Slow), wantAccepted: ofConfig(Slow),
		},
		{name: "an adapter", sound: activeHost(2), broken: activeHost(1), wantLost: ofNode(Lost), wantRebooted: ofNode(Missing)},
		{
			name: "an adapter that the rule needs", keys: needsTwo, sound: activeHost(2), broken: activeHost(1),
			wantNew: ofConfig(Unmet), wantLost: ofNode(Lost), wantRebooted: ofNode(Missing), wantAccepted: ofConfig(Unmet),
		},
		{
			name: "a name that the selectors match", keys: `"selectors": {"rdmaDevices": "mlx5_*"}`,
			sound: activeHost(2), broken: beside(active("mlx5_1", named("x"))), wantLost: ofNode(Left), wantRebooted: ofNode(Missing),
		},
		{
			name: "the only card", sound: activeHost(1, atAddress(cardAddress)), broken: withCard(hostWith()),
			wantNew: ofConfig(Dead), wantLost: ofNode(Lost), wantRebooted: ofNode(Dead),
		},
		{
			name: "a card with a twin", sound: beside(active("mlx5_1", atAddress(cardAddress))), broken: withCard(activeHost(1)),
			wantNew: ofNode(Dead), wantLost: ofNode(Lost), wantRebooted: ofNode(Dead),
		},
		{
			name: "an RDMA driver", keys: `"selectors": {"ifNames": "eth1"}`, sound: activeHost(2, roce), broken: withNIC(hostWith()),
			wantNew: ofConfig(NoDriver), wantLost: ofNode(Lost, NoDriver), wantRebooted: ofNode(Missing, NoDriver),
			wantAccepted: ofConfig(NoDriver),
		},
		{
			name: "the shared mode", sound: activeHost(1), broken: rdma.Host{Devices: activeHost(1).Devices, Exclusive: true},
			wantNew: ofConfig(Exclusive), wantLost: ofNode(Exclusive), wantAccepted: ofConfig(Exclusive),
		},
		{
			name: "PCIe lanes", sound: activeHost(1, onPCIe(16)), broken: activeHost(1, onPCIe(4)),
			wantNew: ofNode(NarrowPCIe), wantLost: ofNode(NarrowPCIe),
		},
		{
			name: "PCIe lanes that the rate needs", keys: `"health": {"minRateGbps": 400}`,
			sound: activeHost(1, onPCIe(16)), broken: activeHost(1, onPCIe(4)),
			wantNew: ofNode(Slow, NarrowPCIe), wantLost: ofNode(Slow, NarrowPCIe), wantAccepted: ofConfig(Slow),
		},
		{
			name: "a link of a LAG", sound: activeHost(1, asLAG(false)), broken: activeHost(1, asLAG(true)),
			wantNew: ofNode(BondDegraded), wantLost: ofNode(BondDegraded),
		},
		{
			name: "all links of a bond", sound: beside(active("mlx5_2", asLAG(false))), broken: beside(down("mlx5_2", asLAG(true))),
			wantNew: ofNode(Down), wantLost: ofNode(Down),
		},
		{
			name: "an answer", sound: activeHost(1), broken: hostWith(unanswered("mlx5_0")),
			wantNew: ofNode(NotAnswering), wantLost: ofNode(NotAnswering), wantAccepted: ofNode(NotAnswering),
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.wantRebooted.Node == nil {
				c.wantRebooted = c.wantLost
			}
			newNode(t, c.keys).settle(c.broken).expect("on a new node", c.wantNew)

			n := newNode(t, c.keys).settle(c.sound).expect("at first", nobody)
			n.settle(c.broken).expect("after the loss", c.wantLost)
			n.restart().scan(c.broken).expect("after a restart", c.wantLost)
			n.reboot().scan(c.broken).expect("just after a reboot", c.wantRebooted)
			n.reboot().scan(c.broken).expect("just after a second reboot", c.wantRebooted)
			mended := *n
			mended.settle(c.sound).expect("once it is mended", nobody)

			n.sighup().wait(time.Minute).expect("after SIGHUP", c.wantAccepted)
			n.reboot().scan(c.broken).wait(time.Hour).expect("after SIGHUP and a reboot", c.wantAccepted)
			n.settle(c.sound).settle(c.broken).expect("when the fault comes again", c.wantLost)
		})
	}
}
