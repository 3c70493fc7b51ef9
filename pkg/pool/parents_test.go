package pool

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const withNetwork = `"networks": [{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}], `

// hostWithVLAN has a RoCE adapter with the VLAN eth0.7, and an InfiniBand adapter, which needs no parent link.
func hostWithVLAN(address string, hasMacvlans bool) rdma.Host {
	vlan := rdma.Netdev{
		Name: "eth0.7", Role: rdma.Upper, Port: 1,
		Addresses: []netip.Prefix{netip.MustParsePrefix(address)}, HasMacvlans: hasMacvlans,
	}
	return hostWith(active("mlx5_0", roce, withNetdevs(vlan)), active("mlx5_1"))
}

func TestOnlyARoCEAdapterGetsAnInterfaceFromTheHook(t *testing.T) {
	host := hostWithVLAN("192.168.20.7/24", false)
	p := settledPool(t, perDevice+memlock+withNetwork, host)
	const (
		memlockName   = grant.HookKind + "=rdma_ib:memlock:1024"
		interfaceName = grant.HookKind + "=rdma_ib:network:192.168.20.0-24:10.20.0.0-16:1:k0"
	)
	expect(t, "the hooks for InfiniBand", allocate(t, p, "k1-0").HookNames, []string{memlockName})
	expect(t, "the hooks of the pool", p.HookNames(), []string{memlockName, interfaceName})
	granted := allocate(t, p, "k0-0")
	expect(t, "the hooks for RoCE", granted.HookNames, []string{memlockName, interfaceName})

	var tasks []string
	for _, hook := range granted.Hooks() {
		expect(t, "the hook's resource", hook.Resource, "rdma/ib")
		task, err := json.Marshal(hook.Task(host))
		if err != nil {
			t.Fatal(err)
		}
		tasks = append(tasks, string(task))
	}
	expect(t, "the hook's tasks", tasks, []string{
		`{"memlock":1024}`,
		`{"rail":{"Host":"192.168.20.0/24","Pod":"10.20.0.0/16","key":"k0","port":1,"device":"mlx5_0","parent":"eth0.7"}}`,
	})
}

func TestAParentLinkThatChangesIsAProblemAndKeepsItsCDIName(t *testing.T) {
	const keys = perDevice + withNetwork
	memory := settle(input(t, keys, hostWithVLAN("192.168.20.7/24", false))).Memory
	for _, c := range []struct {
		name, address string
		hasMacvlans   bool
		wantCause     Cause
		wantFact      string
	}{
		{
			name: "another prefix length", address: "192.168.20.7/25", wantCause: Withheld,
			wantFact: "the same prefix length",
		},
		{
			name: "macvlans", address: "192.168.20.7/24", hasMacvlans: true, wantCause: Withheld,
			wantFact: "eth0.7 has macvlan",
		},
		{
			name: "a new address", address: "192.168.20.8/24", wantCause: Renumbered,
			wantFact: "the block of 192.168.20.7",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := settleWith(memory, input(t, keys, hostWithVLAN(c.address, c.hasMacvlans))).Pools[0]
			if len(p.DeviceProblems) != 1 {
				t.Fatalf("got the problems %+v, want one", p.DeviceProblems)
			}
			expect(t, "the cause", p.DeviceProblems[0].Cause, c.wantCause)
			expectText(t, "the fact", p.DeviceProblems[0].Fact, c.wantFact)
			expect(t, "the CDI names of the pool and both adapters", len(p.Definitions()), 3)
		})
	}
}

func TestSIGHUPAcceptsTheNewAddressOfAParentLink(t *testing.T) {
	before := settle(input(t, withNetwork, hostWithVLAN("192.168.20.7/24", false)))
	renumbered := input(t, withNetwork, hostWithVLAN("192.168.20.8/24", false))
	p := settleWith(before.Memory.Accepting(before.Host), renumbered).Pools[0]
	expect(t, "the number of problems", len(p.DeviceProblems), 0)
}
