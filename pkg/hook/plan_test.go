package hook

import (
	"cmp"
	"net/netip"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func planFor(t *testing.T, f facts, tasks ...grant.Task) plan {
	t.Helper()
	p, err := makePlan(requestsOf(tasks), f)
	rig.Must(t, err)
	return p
}

func withOpenTCP(t grant.Task) grant.Task {
	t.Interface.OpenTCP = true
	return t
}

func TestTasksForTheSameInterfaceBecomeOneRequest(t *testing.T) {
	bonded := func(n, other int) grant.Task {
		t := task(n, first)
		t.Interface.Parent, t.Interface.BondedPorts = "bond0", []grant.Port{task(other, first).Interface.Port}
		return t
	}
	for _, c := range []struct {
		name      string
		tasks     []grant.Task
		wantNames [][]string
		wantOpen  bool
	}{
		{name: "only memlock", tasks: []grant.Task{{Memlock: 1}}},
		{name: "two adapters", tasks: []grant.Task{{Memlock: 1}, task(4, first), task(6, first)}, wantNames: [][]string{{"name4"}, {"name6"}}},
		{name: "two networks on one adapter", tasks: []grant.Task{task(4, first), task(4, second)}, wantNames: [][]string{{"name4"}, {"name4"}}},
		{name: "a bond", tasks: []grant.Task{task(5, second), bonded(4, 6), bonded(6, 4)}, wantNames: [][]string{{"name5"}, {"name4", "name6"}}},
		{name: "the first pool opens TCP", tasks: []grant.Task{withOpenTCP(task(4, first)), task(4, first)}, wantNames: [][]string{{"name4", "name4"}}, wantOpen: true},
		{name: "the second pool opens TCP", tasks: []grant.Task{task(4, first), withOpenTCP(task(4, first))}, wantNames: [][]string{{"name4", "name4"}}, wantOpen: true},
	} {
		var names [][]string
		for _, r := range requestsOf(c.tasks) {
			names = append(names, r.names)
			expect(t, c.name+": TCP is open", r.OpenTCP, c.wantOpen)
		}
		expect(t, c.name, names, c.wantNames)
	}
	expect(t, "the ports of a bond", requestsOf([]grant.Task{bonded(4, 6)})[0].ports(), []grant.Port{{Device: "mlx5_4", Number: 1}, {Device: "mlx5_6", Number: 1}})
}

func TestANewPodGetsAnInterfaceOnEachParent(t *testing.T) {
	p := planFor(t, newFacts(), task(4, first), withOpenTCP(task(5, second)))
	expect(t, "the names", p.names(), []string{"name4", "name5"})
	expect(t, "the kept interfaces", p.kept, nil)
	if len(p.links) != 2 {
		t.Fatalf("the links are %+v", p.links)
	}
	expect(t, "the parents", []int{p.links[0].parentIndex, p.links[1].parentIndex}, []int{4, 5})
	expect(t, "the indexes", []int{p.links[0].index, p.links[1].index}, []int{1279, 1535})
	expect(t, "the settings", p.links[0].settings, ipvlanSettings{mode: modeL2})
	expect(t, "the first interface", p.added[0].podInterface, podInterface{parentIndex: 4, network: first})
	expect(t, "the second interface", p.added[1].podInterface, podInterface{parentIndex: 5, network: second, openTCP: true})
	expect(t, "the blocks", []netip.Prefix{p.added[0].block, p.added[1].block}, []netip.Prefix{prefix("10.20.7.0/24"), prefix("10.21.7.0/24")})
	expect(t, "it has a former address", p.added[0].former.IsValid(), false)
}

func TestTheKernelListsANewLinkAfterThePodsOthers(t *testing.T) {
	for _, c := range []struct {
		name               string
		eth0, ofHost, want int
	}{
		{name: "eth0 was made in the pod", eth0: 2, want: 1279},
		{name: "eth0 was moved from the host", eth0: 5000, want: 5119},
		{name: "eth0 is just below", eth0: 5118, want: 5119},
		{name: "eth0 has the index", eth0: 5119, want: 5375},
		{name: "the host's next links could get the index", eth0: 2, ofHost: 1278, want: 2303},
	} {
		f := newFacts()
		f.pod.links = []link{linkWith("eth0", c.eth0), linkWith("lo", 1)}
		f.host = append(f.host, linkWith("veth", c.ofHost))
		expect(t, c.name, planFor(t, f, task(4, first)).links[0].index, c.want)
	}
}

func TestTheOtherIPVLANsOfAParentKeepTheirSettings(t *testing.T) {
	const private = 1
	factsWith := func(s ipvlanSettings) facts {
		f := newFacts()
		f.ipvlanSettings = func(parents []int) map[int]ipvlanSettings {
			expect(t, "the parents that are searched for", parents, []int{4, 5})
			return map[int]ipvlanSettings{5: s}
		}
		return f
	}
	tasks := []grant.Task{task(4, first), task(5, second)}
	p := planFor(t, factsWith(ipvlanSettings{mode: modeL2, flags: private}), tasks...)
	expect(t, "the settings", []ipvlanSettings{p.links[0].settings, p.links[1].settings}, []ipvlanSettings{{}, {flags: private}})

	for mode, name := range map[ipvlanMode]string{1: "l3", 2: "l3s"} {
		_, err := makePlan(requestsOf(tasks), factsWith(ipvlanSettings{mode: mode}))
		names := expectFailure(t, err, grant.WrongMode, "no interface on mlx5_5: rail5 has ipvlans in mode "+name+", ")
		expect(t, "the tasks that have failed", names, []string{"name5"})
	}
}

func TestAPodSubnetMustNotHoldAnAddressOfAnotherNetwork(t *testing.T) {
	f := newFacts()
	f.pod.links = append(f.pod.links, linkWith("net1", 4, "10.20.3.3/24"))
	_, err := makePlan(requestsOf([]grant.Task{task(4, first)}), f)
	expectFailure(t, err, grant.SubnetInUse, "the address 10.20.3.3 in the podSubnet 10.20.0.0/16")

	expect(t, "another network", planFor(t, f, task(5, second)).names(), []string{"name5"})
	f.pod = f.pod.with(olderInterface)
	expect(t, "a pod that has its interface already", planFor(t, f, task(4, first)).kept, []podInterface{olderInterface})
}

func TestARestartKeepsWhatThePodHas(t *testing.T) {
	for _, existing := range []podInterface{closedInterface, openInterface, olderInterface} {
		for _, asked := range []grant.Task{task(4, first), withOpenTCP(task(4, first))} {
			f := newFacts()
			f.pod = f.pod.with(existing)
			f.ipvlanSettings = nil // a restart must not search the namespaces
			p := planFor(t, f, asked)
			expect(t, "the kept interfaces", p.kept, []podInterface{existing})
			expect(t, "the new links and interfaces", len(p.links)+len(p.added), 0)
			expect(t, "it needs the shared rules", len(p.sharedRules()) > 0, !existing.inMainTable)
		}
	}
}

func TestAnInterfaceThatThePodHasOutlastsItsParentsAddress(t *testing.T) {
	onRail6 := podInterface{parentIndex: 6, network: first, address: address("10.20.8.1")}
	for _, c := range []struct {
		name      string
		addresses []string
		wantFact  string
	}{
		{name: "the address is gone", wantFact: "no interface on mlx5_4: the adapter is gone, or no longer has an address in 192.168.20.0/24"},
		{name: "the prefix has changed", addresses: []string{"192.168.20.7/25"}, wantFact: "no interface on mlx5_4"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFacts()
			f.host[0] = linkWith("rail4", 4, c.addresses...)
			f.pod = f.pod.with(onRail6).with(podInterface{parentIndex: 5, network: second, address: address("10.21.7.1")})
			f.pod.links = append(f.pod.links, linkWith("net1", 9, "10.20.3.3/24"))
			tasks := []grant.Task{task(4, first), task(6, first)}
			_, err := makePlan(requestsOf(tasks), f)
			expect(t, "the tasks that have failed", expectFailure(t, err, grant.NoParent, c.wantFact), []string{"name4"})

			f.pod = f.pod.with(closedInterface)
			expect(t, "the kept interfaces", planFor(t, f, tasks...).kept, []podInterface{onRail6, closedInterface})
		})
	}
}

func TestAnAdapterThatIsGoneFailsOnlyAPodWithoutAnInterfaceOnItsNetwork(t *testing.T) {
	gone := task(6, first)
	gone.Interface.Device, gone.Interface.Parent = "", ""
	f := newFacts()
	f.pod = f.pod.with(podInterface{parentIndex: 5, network: second, address: address("10.21.7.1")})
	_, err := makePlan(requestsOf([]grant.Task{gone, task(4, first), task(5, second)}), f)
	expectFailure(t, err, grant.NoParent, "no interface on key6")

	f.pod = f.pod.with(closedInterface)
	expect(t, "if its link has stayed", planFor(t, f, gone).kept, []podInterface{closedInterface})
	expect(t, "if it was in a bond", planFor(t, f, gone, task(4, first)).kept, []podInterface{closedInterface})
}

func TestAPodGetsBackWhatItHadOnAParentThatWasMadeAgain(t *testing.T) {
	for _, c := range []struct {
		name       string
		had        podInterface
		asked      grant.Task
		wantOpen   bool
		wantFormer netip.Addr
	}{
		{name: "closed, and the pool is now open", had: closedInterface, asked: withOpenTCP(task(4, first)), wantFormer: closedInterface.address},
		{name: "open, and the pool is now closed", had: openInterface, asked: task(4, first), wantOpen: true, wantFormer: openInterface.address},
		{name: "from the earlier release", had: olderInterface, asked: task(4, first), wantOpen: true, wantFormer: olderInterface.address},
		{name: "in another block", had: openInterface, asked: task(6, first), wantOpen: true},
		{name: "in another network", had: openInterface, asked: task(5, second)},
	} {
		f := newFacts()
		f.host[0].index = 40
		f.pod = f.pod.withRulesOf(c.had)
		p := planFor(t, f, c.asked)
		expect(t, c.name+": TCP is open", p.added[0].openTCP, c.wantOpen)
		expect(t, c.name+": the former address", p.added[0].former, c.wantFormer)
		expect(t, c.name+": it uses the main table", p.added[0].inMainTable, false)
		expect(t, c.name+": it needs the shared rules", p.sharedRules(), sharedRules(false))
	}
}

func TestOneParentGivesAPodOnlyOneLink(t *testing.T) {
	f := newFacts()
	f.host[0] = linkWith("rail4", 4, "192.168.20.7/24", "192.168.21.9/24")
	p := planFor(t, f, task(4, first), task(4, second), task(6, first))
	expect(t, "the links and interfaces for two networks", []int{len(p.links), len(p.added)}, []int{2, 3})

	f.pod.links = append(f.pod.links, linkWith("rdmapod4", 255))
	p = planFor(t, f, task(4, first), task(6, first))
	expect(t, "the links and interfaces if a link lacks only its address", []int{len(p.links), len(p.added)}, []int{1, 2})
}

func TestASecondRailInTheSameSubnetIsNoClash(t *testing.T) {
	f := newFacts()
	f.pod = f.pod.with(closedInterface)
	p := planFor(t, f, task(4, first), task(6, first))
	expect(t, "the kept interfaces", p.kept, []podInterface{closedInterface})
	expect(t, "the names of the new ones", p.names(), []string{"name6"})
}

// factsFor has a host on whose link rail4 the hook would make an interface, and the task for that.
func factsFor(i podInterface) (facts, grant.Task) {
	f, asked := newFacts(), task(4, i.network)
	f.host[0].addresses = []netip.Prefix{netip.PrefixFrom(i.parentAddress, cmp.Or(max(i.linkSubnet.Bits(), 0), 31))}
	asked.Interface.Gateway = i.gateway
	return f, asked
}

func TestEachShapeFollowsItsParent(t *testing.T) {
	for _, c := range []struct {
		want                        podInterface
		wantToNode                  []rule
		wantBlock                   string
		wantMayCollide, wantOutside bool
		wantIPv6                    ipv6Use
	}{
		{want: routedInterface, wantBlock: "10.64.3.0/24", wantOutside: true, wantIPv6: withoutIPv6},
		{want: rangedInterface, wantBlock: "172.17.1.16/28", wantMayCollide: true, wantToNode: []rule{{priority: 31150, from: noSource, to: prefix("172.17.1.30/32")}}, wantIPv6: withoutIPv6},
		{want: ipv6Interface, wantBlock: "fd02:1::/64", wantIPv6: withIPv6},
	} {
		f, asked := factsFor(c.want)
		f.ofHost = []netip.Addr{address("172.17.1.30"), address("10.8.0.3")}
		p := planFor(t, f, asked)
		n := p.added[0]
		expect(t, "the interface", n.with(c.want.address), c.want)
		expect(t, "its block", n.block, prefix(c.wantBlock))
		expect(t, "it may collide", n.mayCollide(), c.wantMayCollide)
		expect(t, "it is outside the subnet of its gateway", n.isOutsideGatewaySubnet(), c.wantOutside)
		expect(t, "IPv6 on its link", p.ipv6On(4), c.wantIPv6)
		expect(t, "the shared rules", p.sharedRules(), append(sharedRules(c.want.network.IsIPv6()), c.wantToNode...))
		for _, reserved := range []netip.Addr{c.want.parentAddress, c.want.gateway, c.want.subnet().Addr(), f.ofHost[0]} {
			expect(t, reserved.String()+" is reserved", slices.Contains(n.reserved, reserved), true)
		}

		f.pod = f.pod.with(c.want)
		expect(t, "after a restart", planFor(t, f, asked).kept, []podInterface{c.want})
		expect(t, "the stale rules", f.pod.staleRules(), nil)
	}
}

func TestOnlyANetworkWithoutBlocksTakesALease(t *testing.T) {
	for i, wantsParent := range map[podInterface]bool{rangedInterface: true, ipv6Interface: true, routedInterface: false} {
		f, asked := factsFor(i)
		f.host[0].addresses, f.host[0].leases = nil, f.host[0].addresses
		_, err := makePlan(requestsOf([]grant.Task{asked}), f)
		expect(t, i.network.String(), err == nil, wantsParent)
	}
	f, asked := factsFor(rangedInterface)
	f.host[0] = linkWith("rail4", 4, "172.17.1.2/31")
	_, err := makePlan(requestsOf([]grant.Task{asked}), f)
	expectFailure(t, err, grant.NoParent, "")
}

func TestAPodFromAnotherPrefixDoesNotGetTheNewGateway(t *testing.T) {
	f, asked := factsFor(ipv6Interface)
	f.host[0], f.pod = linkWith("rail4", 4, "fd02:2::7/64"), f.pod.with(ipv6Interface)
	want := ipv6Interface
	want.gateway, want.parentAddress = netip.Addr{}, netip.Addr{}
	expect(t, "the kept interfaces", planFor(t, f, asked).kept, []podInterface{want})

	f, asked = newFacts(), task(4, first)
	f.pod, asked.Interface.Gateway = f.pod.with(olderInterface), address("192.168.20.254")
	expect(t, "an interface of the earlier release", planFor(t, f, asked).kept, []podInterface{olderInterface})
}

func TestIPv6IsOnForAllInterfacesOfALinkIfOneNeedsIt(t *testing.T) {
	f := newFacts()
	f.host[0] = linkWith("rail4", 4, "192.168.20.7/24", "fd02:1::7/64")
	p := planFor(t, f, task(4, first), task(5, second), task(4, ipv6))
	expect(t, "the uses", []ipv6Use{p.ipv6On(4), p.ipv6On(5)}, []ipv6Use{withIPv6, withoutIPv6})
	expect(t, "the interfaces of each link", []int{len(p.addedByLink()[0]), len(p.addedByLink()[1])}, []int{2, 1})

	f.pod = f.pod.with(ipv6Interface)
	expect(t, "for a later container", planFor(t, f, task(4, first), task(5, second)).ipv6On(4), keepIPv6)
	unnumbered := task(5, second)
	unnumbered.Interface.Gateway = address("fe80::1")
	expect(t, "with an IPv6 gateway", planFor(t, f, unnumbered).ipv6On(5), withIPv6)
}

func TestALinkWithoutACarrierGivesNoAddressThatAnotherNodeCouldHave(t *testing.T) {
	narrowed, small := ipv6Interface, ipv6Interface
	narrowed.network.Range = prefix("::/64")
	small.linkSubnet = prefix("fd02:1::/120")
	for i, wantsAddress := range map[podInterface]bool{rangedInterface: false, narrowed: false, small: false, routedInterface: true, ipv6Interface: true} {
		f, asked := factsFor(i)
		f.host[0].lacksCarrier = true
		if wantsAddress {
			expect(t, i.network.String(), planFor(t, f, asked).names(), []string{"name4"})
			continue
		}
		_, err := makePlan(requestsOf([]grant.Task{asked}), f)
		expectFailure(t, err, grant.NoCarrier, "rail4 has no carrier")
		expect(t, "beside a rail that works", planFor(t, f, asked, task(5, second)).names(), []string{"name5"})
		f.pod = f.pod.with(podInterface{parentIndex: 5, network: second, address: address("10.21.7.1")})
		expect(t, "at a restart of that pod", planFor(t, f, asked, task(5, second)).names(), nil)
	}
}

func TestAnotherNetworkInHostSubnetKeepsThePodsSockets(t *testing.T) {
	f, asked := factsFor(rangedInterface)
	f.pod.links = append(f.pod.links, linkWith("net1", 9, "172.17.200.3/24"))
	rules := planFor(t, f, withOpenTCP(asked)).added[0].with(rangedInterface.address).rules()
	expect(t, "it has a rule for other pods", slices.ContainsFunc(rules, func(r rule) bool { return r.priority == toPods }), false)
}

func TestTwoRailsInOnePrefixNeverGetTheSameAddressBack(t *testing.T) {
	f, asked := factsFor(ipv6Interface)
	f.host[2] = linkWith("rail6", 6, "fd02:1::8/64")
	before := f.pod
	f.pod = before.with(ipv6Interface)
	expect(t, "beside a rail that has it", planFor(t, f, asked, task(6, ipv6)).added[0].former, netip.Addr{})

	onRail6 := ipv6Interface
	onRail6.parentIndex, onRail6.address = 6, address("fd02:1::a")
	f.pod = before.withRulesOf(ipv6Interface).withRulesOf(onRail6)
	added := planFor(t, f, asked, task(6, ipv6)).added
	expect(t, "once both were made again", []netip.Addr{added[0].former, added[1].former}, []netip.Addr{onRail6.address, ipv6Interface.address})
}

func TestThousandsOfServicesInHostSubnetGiveOnlySomeRules(t *testing.T) {
	p := plan{kept: []podInterface{ipv6Interface}, ofHost: slices.Repeat([]netip.Addr{address("fd02::1")}, 5000)}
	expect(t, "the rules", len(p.rulesToNode()), 128)
}
