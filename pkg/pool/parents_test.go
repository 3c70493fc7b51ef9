package pool

import (
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const withNetwork = `"networks": [{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}], `

// hostWithVLAN has a RoCE adapter with the VLAN eth0.7, and an InfiniBand adapter, which needs no parent link.
func hostWithVLAN(address string, mayHaveMacvlans bool) rdma.Host {
	vlan := rdma.Netdev{
		Name: "eth0.7", Role: rdma.Upper, Port: 1,
		Addresses: []netip.Prefix{netip.MustParsePrefix(address)}, MayHaveMacvlans: mayHaveMacvlans,
	}
	return hostWith(active("mlx5_0", roce, withNetdevs(vlan)), active("mlx5_1"))
}

func TestOnlyARoCEAdapterGetsAnInterfaceFromTheHook(t *testing.T) {
	host := hostWithVLAN("192.168.20.7/24", false)
	p := settledPool(t, perDevice+memlock+withNetwork, host)
	const (
		memlockName   = grant.HookKind + "=rdma_ib:memlock:1024"
		programName   = grant.ProgramKind + "=rdma_ib"
		interfaceName = grant.HookKind + "=rdma_ib:network:192.168.20.0-24:10.20.0.0-16:1:k0"
	)
	expect(t, "the hooks for InfiniBand", allocate(t, p, "k1-0").HookNames, []string{memlockName, programName})
	expect(t, "the hooks of the pool", p.HookNames(), []string{memlockName, interfaceName, programName})
	expect(t, "the hooks for RoCE", allocate(t, p, "k0-0").HookNames, []string{memlockName, interfaceName, programName})

	p = settledPool(t, perDevice+withNetwork, host)
	expect(t, "the hooks for InfiniBand without memlock", allocate(t, p, "k1-0").HookNames, []string{programName})
	expect(t, "the hooks of a pool without the keys", settledPool(t, "", host).HookNames(), nil)
	expect(t, "the hooks of an empty pool", settledPool(t, memlock, hostWith()).HookNames(), nil)
}

func TestAnAdapterWithoutAUsableParentKeepsItsCDIName(t *testing.T) {
	n := newNode(t, perDevice+withNetwork).settle(hostWithVLAN("192.168.20.7/24", false))
	n.hookFails(railHook, grant.ParentBusy)
	for wantFact, host := range map[string]rdma.Host{
		"it has lost its address in 192.168.20.0/24 (eth0.7 has 192.168.20.7/25": hostWithVLAN("192.168.20.7/25", false),
		"eth0.7 has macvlan": hostWithVLAN("192.168.20.7/24", true),
	} {
		p := n.settle(host).pool()
		expect(t, "the causes", causesOf(p), []Cause{Withheld})
		expectText(t, "the fact", p.DeviceProblems[0].Fact, wantFact)
		expect(t, "the CDI names of the pool and both adapters", len(p.Definitions()), 3)
	}
}

func TestAFurtherHardwareAddressWithholdsAnAdapterOnlyIfTheHookFindsAMacvlan(t *testing.T) {
	plain, suspect := hostWithVLAN("192.168.20.7/24", false), hostWithVLAN("192.168.20.7/24", true)
	n := newNode(t, withNetwork).settle(plain).hookWorks(railHook)
	expectText(t, "the warnings at first", warningsOf(n.pool()), "")
	n.settle(suspect).expect("while a pod with NET_RAW may be the cause", nobody)
	expect(t, "the members", len(n.pool().Members), 2)
	expectText(t, "the warnings", warningsOf(n.pool()), "eth0.7 accepts frames for a second hardware address")

	n.hookFails(railHook, grant.ParentBusy).expect("once the hook has found one", ofConfig(Withheld))
	later := *n
	later.wait(hookFailureTime).expect("when it is time to try another pod", nobody)
	expect(t, "the members once the macvlan has gone", len(n.settle(plain).pool().Members), 2)
	inOtherPool := railHook
	inOtherPool.Resource = "rdma/other"
	n.hookWorks(inOtherPool).settle(suspect).expect("once any pod has got an ipvlan", nobody)
}

func TestAPortThatIsNotActiveIsNotAskedForAnAddress(t *testing.T) {
	p := settledPool(t, withNetwork, hostWith(down("mlx5_0", roce, withSecondPort(rdma.InfiniBand, rdma.Active))))
	expect(t, "the verdict", p.Verdicts[0].Reason, "withheld, since mlx5_0 port 1 is DOWN: check the cable and the switch port")
}

func TestAnAdapterWaitsForNetlinkOnlyIfItsAnswerMatters(t *testing.T) {
	newVLAN := withNetdevs(rdma.Netdev{Name: "eth0.7", Role: rdma.Upper, Pending: true})
	for _, c := range []struct {
		name, keys  string
		device      rdma.Device
		wantPending bool
	}{
		{name: "it needs an address", keys: withNetwork, device: active("mlx5_0", roce, netlinkPending), wantPending: true},
		{name: "its address may be on a new VLAN", keys: withNetwork, device: active("mlx5_0", roce, newVLAN), wantPending: true},
		{name: "it has a parent already", keys: withNetwork, device: active("mlx5_0", addressed("192.168.20.7/24"), newVLAN)},
		{name: "a name may select it", keys: `"selectors": {"ifNames": "alt"}`, device: active("mlx5_0", roce, netlinkPending), wantPending: true},
		{name: "a name may exclude it", keys: `"exclude": {"ifNames": "alt"}`, device: active("mlx5_0", roce, netlinkPending), wantPending: true},
		{name: "its own name selects it", keys: `"selectors": {"ifNames": "eth0"}`, device: active("mlx5_0", roce, netlinkPending)},
	} {
		n := newNode(t, c.keys).settle(hostWith(c.device)).expect("when "+c.name, nobody)
		expect(t, c.name, n.pool().Verdicts[0].Problem.Cause == Pending, c.wantPending)
	}
}

func TestAllWaitsForAPendingAdapterOnlyIfAPoolHasHadIt(t *testing.T) {
	const keys = needsAll + `"selectors": {"ifNames": ["eth0", "alt"]}`
	withAltName := func(d *rdma.Device) { d.Netdevs[0].AltNames = []string{"alt"} }
	pending := activeHost(2, roce, netlinkPending)
	expect(t, "the slots of a new node", slotsOf(newNode(t, keys).settle(pending).pool()), bothHealthy)

	n := newNode(t, keys).settle(hostWith(active("mlx5_0", roce), active("mlx5_1", roce, withAltName)))
	n.restart().settle(pending).expect("after a restart", nobody)
	expect(t, "the slots after a restart", slotsOf(n.pool()), bothUnhealthy)
}
