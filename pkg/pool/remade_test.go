package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// hostWithParent has the address of the network on the link with this index.
func hostWithParent(index int, others ...rdma.Netdev) rdma.Host {
	host := activeHost(1, addressed("192.168.20.7/24"), withNetdevs(others...))
	host.Devices[0].Netdevs[0].Index = index
	return host
}

func (n *testNode) held(ids ...string) *testNode {
	n.in.HookHolders, n.in.HookHoldersAreComplete = map[string][]string{railHook.Name(): ids}, true
	return n
}

func (n *testNode) expectLost(when string, want ...[]string) *testNode {
	n.tb.Helper()
	var holders [][]string
	for _, lost := range n.pool().LostInterfaces {
		holders = append(holders, lost.Holders)
	}
	expect(n.tb, "the holders of lost interfaces "+when, holders, want)
	return n
}

func TestAParentThatIsMadeAgainConcernsOnlyThePodsThatRanThen(t *testing.T) {
	n := newNode(t, withNetwork).held("a", "b").settle(hostWithParent(7)).expectLost("at first")
	n.scan(activeHost(1, roce)).restart().scan(hostWithParent(8)).expect("once it is back", nobody)
	n.expectLost("once it is back", []string{"a", "b"})
	expect(t, "the warnings", n.pool().Warnings, []string{"eth0 was deleted and made again at 1970-01-01 01:01:00 UTC, " +
		"so each pod that had an interface on it cannot use mlx5_0 until its container restarts: restart those pods"})

	n.held("b", "c").wait(time.Hour).expectLost("after one has ended, and another has begun", []string{"b"})
	n.in.HookHolders, n.in.HookHoldersAreComplete = nil, false
	n.wait(time.Minute).expectLost("while the holders are unknown", []string{"b"})
	accepted := *n
	accepted.sighup().expectLost("after SIGHUP")
	n.held("c").wait(time.Minute).expectLost("after both have ended")
}

func TestNoPodLosesAnInterfaceOnAnIdleNodeOrIfOnlyTheAddressMoves(t *testing.T) {
	newNode(t, withNetwork).held().settle(hostWithParent(7)).hookWorks(railHook).scan(hostWithParent(8)).expectLost("on an idle node")
	newNode(t, withNetwork).held("a").settle(hostWithParent(7)).scan(hostWithParent(8, rdma.Netdev{Index: 7})).expectLost("if the link stays")
	newNode(t, withNetwork).held("a").settle(hostWithParent(7)).reboot().scan(hostWithParent(8)).expectLost("after a reboot")
}

func TestWithoutAListOfHoldersTheHooksSuccessIsASignOfPods(t *testing.T) {
	newNode(t, withNetwork).settle(hostWithParent(7)).scan(hostWithParent(8)).expectLost("if the hook has never run")
	n := newNode(t, withNetwork).settle(hostWithParent(7)).hookWorks(railHook).expectLost("at first")
	n.scan(hostWithParent(8)).wait(9*time.Minute).expectLost("after 9 minutes", nil)
	n.wait(2 * time.Minute).expectLost("after 11 minutes")
}
