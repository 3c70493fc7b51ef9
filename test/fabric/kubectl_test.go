//go:build e2e

package fabric

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// The namespace of all pods here enforces the level "restricted".

func TestKubectlRDMATestOnAFlatFabric(t *testing.T) {
	l2Fabric.install(t, thisChart)
	limitRates(t)
	const cannotTell = "With two nodes, the test cannot tell which end is at fault"

	t.Run("a sound fabric passes with a cordoned node", func(t *testing.T) {
		run(t, "", "kubectl", "cordon", "b")
		defer run(t, "", "kubectl", "uncordon", "b")
		c := rdmaTest(t, "--pool rdma/roce --tclass 96")
		expectRoCEFrame(t, "10.20.0.0/16", 96)
		c.expect(0, "Sending traffic between 2 nodes", "0 rdma/roce rxe0 in 10.20.0.0/16 2 of 2", "1 rdma/roce rxe1 in 10.21.0.0/16 2 of 2", "2 nodes: 2 passed.")
		awaitNothingLeft(t)
	})
	t.Run("a wire that drops frames fails its rail", func(t *testing.T) {
		cable{nodeB, 1}.plug(t, "")
		rdmaTest(t, "--pool roce").expect(1, "10.20.0.0/16 2 of 2", "10.21.0.0/16 0 of 2", "path rail 1 a rxe1, b rxe1", cannotTell)
	})
	t.Run("two swapped cables fail both rails", func(t *testing.T) {
		nodeB.swapCables(t)
		rdmaTest(t, "--pool roce").expect(1, "path rail 0 a rxe0, b rxe0", "path rail 1 a rxe1, b rxe1")
	})
	t.Run("a blocked greeting is untested", func(t *testing.T) {
		const dropAsANetworkPolicyDoes = " iif mgmt ipproto 6 dport 18515-18516 blackhole"
		for _, n := range nodes {
			n.shell(t, "ip rule add"+dropAsANetworkPolicyDoes)
			defer n.shell(t, "ip rule delete"+dropAsANetworkPolicyDoes)
		}
		rdmaTest(t, "--pool roce --timeout 30s").expect(2, "untested - 4 ports the pods cannot connect to each other over TCP", "2 nodes: 2 untested.")
	})
	t.Run("a wrong image gives one line", func(t *testing.T) {
		rdmaTest(t, "--pool roce --image localhost/absent:1").expect(2, "error: the image localhost/absent:1 cannot be pulled")
		rdmaTest(t, "--pool roce --image "+cluster.BusyboxImage).expect(2, "was not built for this test")
		rdmaTest(t, "--pool roce --ipc-lock --namespace kube-public --image "+cluster.BusyboxImage).expect(2, "was not built for this test")
	})
	t.Run("a second run and a job are left alone", func(t *testing.T) {
		first := rdmaTest(t, "--pool roce --duration 5m")
		nodeA.awaitTransfer(t)
		second, _ := exec.CommandContext(t.Context(), "kubectl", "rdma", "test", "--pool", "roce", "--include-busy", "--timeout", "60s").CombinedOutput()
		expectIn(t, string(second), "untested - a, b another test runs on the node")
		rig.Must(t, first.Process.Signal(os.Interrupt))
		first.expect(2, "error: interrupted")
		awaitNothingLeft(t)

		l2Fabric.startPod(t, "job", nodeA, "").awaitRunning(t, 0)
		rdmaTest(t, "--pool roce").expect(2, "untested - a a pod holds its adapters")
	})
	t.Run("the cluster removes the pods after kill -9", func(t *testing.T) {
		c := rdmaTest(t, "--pool roce --duration 5m")
		nodeA.awaitTransfer(t)
		rig.Must(t, c.Process.Kill())
		_ = c.Wait()
		expectIn(t, objectsOfTests(t, "pods"), "pod/rdma-test-")
		awaitNothingLeft(t)
	})
}

// expectRoCEFrame waits for a frame of RoCE on the rail 0, and checks its source and its traffic class.
func expectRoCEFrame(t *testing.T, subnet string, class byte) {
	t.Helper()
	link, err := net.InterfaceByName(nodeA.port("rail0"))
	rig.Must(t, err)
	const allProtocols = unix.ETH_P_ALL << 8 // in the network's byte order
	socket, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM, allProtocols)
	rig.Must(t, err)
	defer unix.Close(socket)
	rig.Must(t, unix.Bind(socket, &unix.SockaddrLinklayer{Protocol: allProtocols, Ifindex: link.Index}))

	packet := make([]byte, 64)
	rig.Must(t, cluster.Eventually(func() error {
		for {
			if _, _, err := unix.Recvfrom(socket, packet, unix.MSG_DONTWAIT); err != nil {
				return fmt.Errorf("no frame of RoCE has come: %w", err)
			}
			// The packet starts with an IPv4 header of 20 bytes.
			if packet[0] == 0x45 && packet[9] == unix.IPPROTO_UDP && binary.BigEndian.Uint16(packet[22:]) == 4791 {
				return nil
			}
		}
	}))
	source := netip.AddrFrom4([4]byte(packet[12:]))
	if !netip.MustParsePrefix(subnet).Contains(source) || packet[1] != class {
		t.Errorf("a frame comes from %s with the class %d, want %s and %d", source, packet[1], subnet, class)
	}
}

func testKubectlOnTheRoutedFabric(t *testing.T) {
	limitRates(t)
	t.Run("a sound fabric passes", func(t *testing.T) {
		rdmaTest(t, "--pool roce --across-rails").expect(0,
			"0 rdma/roce rxe0 in 10.60.0.0/16 2 of 2", "1 rdma/roce rxe1 in 10.61.0.0/16 2 of 2", "2 nodes: 2 passed.")
	})
	t.Run("a wire that drops frames fails its rail", func(t *testing.T) {
		forwarding := "/proc/sys/net/ipv4/conf/" + cable{nodeB, 0}.port() + "/forwarding"
		rig.Must(t, os.WriteFile(forwarding, []byte("0"), 0))
		defer func() { rig.Must(t, os.WriteFile(forwarding, []byte("1"), 0)) }()
		rdmaTest(t, "--pool roce").expect(1,
			"0 rdma/roce rxe0 in 10.60.0.0/16 0 of 2", "1 rdma/roce rxe1 in 10.61.0.0/16 2 of 2", "path rail 0 a rxe0, b rxe0")
	})
	t.Run("two swapped cables fail both rails", func(t *testing.T) {
		// Each port of the router then has the address and the route that were meant for the other.
		connect := func(portFor func(rail int) cable) {
			script := ""
			for rail := range 2 {
				script += fmt.Sprintf("ip -4 address flush %s\n", cable{nodeB, rail}.port())
			}
			for rail, parent := range nodeB.parents(t) {
				script += fmt.Sprintf("ip address add %s/31 dev %s; ip route add %s\n", routerAddress(cable{nodeB, rail}), portFor(rail).port(), parent.SwitchRoute)
			}
			run(t, "", "sh", "-ec", script)
		}
		connect(func(rail int) cable { return cable{nodeB, 1 - rail} })
		defer connect(func(rail int) cable { return cable{nodeB, rail} })
		rdmaTest(t, "--pool roce").expect(1, "path rail 0 a rxe0, b rxe0", "path rail 1 a rxe1, b rxe1")
	})
}

const poolsOfEachKind = `
dra: {enabled: true}
probes: {liveness: {enabled: false}, readiness: {enabled: false}, startup: {timeoutSeconds: 30}}
config:
  configList:
    - {resourceName: each, rdmaHcaMax: 4, devices: [rail0, rail1], allocationMode: perDevice, env: {NCCL_IB_TC: "104"}, networks: NETWORKS}
    - {resourceName: claimed, rdmaHcaMax: 4, devices: [rail0, rail1], allocationMode: perDevice, apis: [dra], networks: NETWORKS}
    - {resourceName: first, rdmaHcaMax: 4, devices: [rail0], networks: NETWORKS}
    - {resourceName: second, rdmaHcaMax: 4, devices: [rail1], apis: [dra], networks: NETWORKS}
`

func TestKubectlRDMATestWithEachKindOfPool(t *testing.T) {
	limitRates(t)
	uninstall(t, "plugin")

	t.Run("under Mellanox's plugin", func(t *testing.T) {
		original := strings.Replace(run(t, "", "cat", "../e2e/testdata/original.yaml"),
			"image: localhost/original:test", "image: localhost/original:test\n          args: [-grant=/dev/infiniband/*]", 1)
		run(t, original, "kubectl", "create", "--filename", "-")
		defer uninstall(t, "plugin")
		defer run(t, original, "kubectl", "delete", "--filename", "-")
		awaitPlugins(t, "localhost/original:test")
		awaitSlots(t, "rdma/ib", "63")
		c := rdmaTest(t, "--pool ib")
		expectRoCEFrame(t, "192.168.20.0/24", 0)
		c.expect(0, "2 nodes: 2 passed.", "Error counters were not read on 2 nodes: it runs Mellanox's plugin")
		rdmaTest(t, "--pool ib --host-network --ipc-lock --namespace kube-public").expect(0, "rxe1 in 192.168.21.0/24 2 of 2")
	})

	run(t, strings.ReplaceAll(poolsOfEachKind, "NETWORKS", l2Fabric.networks),
		"helm", append([]string{"install", "--namespace", "kube-system", "--values", "-", "plugin"}, thisChart...)...)
	defer uninstall(t, "plugin")
	awaitPlugins(t, cluster.PluginImage)
	awaitSlots(t, "rdma/each", "8")
	awaitSlots(t, "rdma/first", "4")
	await(t, "<a a b b>", "get", "resourceslices", "--sort-by", ".spec.nodeName", "--output", "jsonpath=<{.items[*].spec.nodeName}>")

	t.Run("perDevice with the pool's traffic class", func(t *testing.T) {
		c := rdmaTest(t, "--pool each")
		expectRoCEFrame(t, "10.20.0.0/16", 104)
		c.expect(0, "0 rdma/each rxe0 in 10.20.0.0/16 2 of 2", "1 rdma/each rxe1 in 10.21.0.0/16 2 of 2")
	})
	t.Run("perDevice and only for DRA", func(t *testing.T) {
		rdmaTest(t, "--pool claimed").expect(0, "0 rdma/claimed rxe0 in 10.20.0.0/16 2 of 2", "1 rdma/claimed rxe1 in 10.21.0.0/16 2 of 2")
	})
	t.Run("two pools at once", func(t *testing.T) {
		rdmaTest(t, "--pool first --pool second").expect(0, "0 rdma/first rxe0 in 10.20.0.0/16 2 of 2", "1 rdma/second rxe1 in 10.21.0.0/16 2 of 2")
		awaitNothingLeft(t)
	})
}

func TestKubectlRDMATestNamesThePortAmongThreeNodes(t *testing.T) {
	rig.Must(t, nodeC.boot())
	rig.Must(t, cluster.Succeeds("kubectl", "wait", "node/c", "--for", "condition=Ready"))
	nodes = append(nodes, nodeC)
	removeNode := sync.OnceFunc(func() {
		nodes = nodes[:2]
		_, _ = nodeC.run("(sleep 1; busybox poweroff -f) >/dev/null 2>&1 &")
	})
	t.Cleanup(func() {
		removeNode()
		run(t, "", "sh", "-ec", "kubectl delete node c; kubectl delete pods --all-namespaces --field-selector spec.nodeName=c --force")
	})
	l2Fabric.install(t, thisChart)
	limitRates(t)

	t.Run("a wire that drops frames and a slow one", func(t *testing.T) {
		cable{nodeC, 0}.plug(t, "")
		nodeB.limitRate(t, "rail1", "25mbit")
		rdmaTest(t, "--pool roce --output wide").expect(1,
			"failed rail 0 c rxe0 it sends and receives no data", "slow rail 1 b rxe1 it sends at most", "3 nodes: 1 passed, 1 failed, 1 slow.")
	})
	limitRates(t)
	t.Run("two swapped cables of one node", func(t *testing.T) {
		nodeC.swapCables(t)
		rdmaTest(t, "--pool roce --node c").expect(1, "failed rail 0 c rxe0", "failed rail 1 c rxe1", "2 of 3", "c: failed.")
	})
	t.Run("a node that is drained is untested", func(t *testing.T) {
		c := rdmaTest(t, "--pool roce")
		nodeB.awaitTransfer(t)
		run(t, "", "kubectl", "drain", "b", "--ignore-daemonsets")
		defer run(t, "", "kubectl", "uncordon", "b")
		c.expect(2, "untested - b its pod", "3 nodes: 2 passed, 1 untested.")
	})
	t.Run("a node that dies is untested", func(t *testing.T) {
		c := rdmaTest(t, "--pool roce --timeout 30s")
		nodeC.awaitTransfer(t)
		removeNode()
		c.expect(2, "untested - c its pod has stopped answering", "3 nodes: 2 passed, 1 untested.")
	})
}
