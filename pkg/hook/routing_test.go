package hook

import (
	"net/netip"
	"testing"
)

// TestTheKernelTakesTheRailOnlyForRDMA shows what these rules do.
func TestTheRulesOfEachKindOfInterface(t *testing.T) {
	const table = 1_000_004
	own := prefix("10.20.7.9/32")
	expect(t, "with TCP closed", closedInterface.rules(), []rule{
		{priority: 31000, from: own, protocol: 6},
		{priority: 31100, from: own, table: table},
		{priority: 31200, from: prefix("0.0.0.0/32"), to: first.Pod, protocol: 1, table: table},
		{priority: 31350, from: prefix("0.0.0.0/32"), to: first.Host, table: 254},
		{priority: 31400, from: prefix("0.0.0.0/32"), table: table},
	})
	expect(t, "with TCP open", openInterface.rules(), []rule{
		{priority: 31100, from: own, table: table},
		{priority: 31200, from: prefix("0.0.0.0/32"), to: first.Pod, table: table},
		{priority: 31350, from: prefix("0.0.0.0/32"), to: first.Host, table: 254},
		{priority: 31400, from: prefix("0.0.0.0/32"), table: table},
	})
	expect(t, "from the earlier release", olderInterface.rules(), []rule{{priority: 32000, from: own, table: table}})
	expect(t, "for all interfaces", sharedRules(false), []rule{
		{priority: 31500, from: noSource},
		{priority: 31300, from: noSource, protocol: 6},
		{priority: 31300, from: noSource, protocol: 17},
		{priority: 31300, from: noSource, protocol: 1},
		{priority: 31300, from: noSource, protocol: 132},
	})
	expect(t, "the subnets", closedInterface.onLink(), []netip.Prefix{first.Host, first.Pod})
	expect(t, "the subnets of a routed block", routedInterface.onLink(), []netip.Prefix{prefix("10.64.3.0/24")})
}

func TestAnAddressWithClosedPortsIsHiddenFromLibraries(t *testing.T) {
	expect(t, "the labels", []string{closedInterface.label(), openInterface.label(), ipv6Interface.label()}, []string{"lo", "rdmapod4", ""})
}

func TestTheRulesOfOtherNetworksAreNotTheHooks(t *testing.T) {
	for _, r := range newFacts().pod.with(closedInterface).with(olderInterface).with(routedInterface).with(ipv6Interface).rules {
		expect(t, "the hook's own rule", r.isFromHook(), true)
	}
	other := prefix("192.0.2.1/32")
	for _, r := range []rule{
		{priority: 32766, table: 254},
		{priority: 100, from: other, table: firstTable},
		{priority: fromAddressOfMainTable, from: other, table: 100},
		{priority: fromAddress, from: other, table: firstTable - 1},
		{priority: closeTCP, from: other, protocol: udp},
		{priority: closeTCP, from: other, protocol: tcp, table: 100},
		{priority: skipRails, from: other},
		{priority: skipRails, from: anyIPv6Source, table: 100},
		{priority: toOtherNetwork, from: other, table: 254},
		{priority: toOtherNetwork, from: anyIPv6Source, table: 100},
	} {
		if r.isFromHook() {
			t.Errorf("%+v counts as the hook's", r)
		}
	}
}

func TestAnAddressWithoutRulesGetsClosedPorts(t *testing.T) {
	pod := newFacts().pod.with(podInterface{parentIndex: 5, network: second, address: address("10.21.7.1"), openTCP: true})
	pod.links = append(pod.links, linkWith("rdmapod4", 511, "10.20.7.9/16"))
	existing, _ := pod.existing(4, first)
	expect(t, "the interface", existing, closedInterface)
}

func TestARollbackDoesNotOpenAPodsPortsForGood(t *testing.T) {
	existing, _ := newFacts().pod.with(closedInterface).withRulesOf(olderInterface).existing(4, first)
	expect(t, "the interface", existing, closedInterface)
}

func TestRulesAreStaleOnceTheirAddressOrLinkIsGone(t *testing.T) {
	empty := newFacts().pod
	renumbered, remade := closedInterface, closedInterface
	renumbered.address, remade.parentIndex = address("10.20.7.10"), 40
	rules := closedInterface.rules()
	for _, c := range []struct {
		name string
		pod  podNetwork
		want []rule
	}{
		{name: "nothing is gone", pod: empty.with(closedInterface).with(podInterface{parentIndex: 6, network: first, address: address("10.20.8.1")})},
		{name: "the address is new", pod: empty.withRulesOf(closedInterface).with(renumbered), want: rules[:2]},
		{name: "the parent is new", pod: empty.withRulesOf(closedInterface).with(remade), want: []rule{rules[1], rules[2], rules[4]}},
		{name: "the earlier release's parent is new", pod: empty.withRulesOf(olderInterface).with(remade), want: olderInterface.rules()},
		{name: "no interface is left", pod: empty.withRulesOf(closedInterface), want: append(sharedRules(false), rules...)},
	} {
		expect(t, c.name, c.pod.staleRules(), c.want)
	}
}
