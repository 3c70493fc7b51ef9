//go:build e2e

package fabric

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// An end is a pod's interface on the rail 0 or 1.
type end struct {
	pod
	rail int
}

func (p pod) on(rail int) end { return end{pod: p, rail: rail} }

// A transfer moves data from one pod to another, within so many seconds.
// It returns both pods' output, and what that output has if the data has moved on the pods' own GIDs.
type transfer func(t *testing.T, from, to end, seconds int) (output string, want []string)

// No transfer sets a variable that names an interface. So each library must find the cluster's network by itself, for its TCP.
var transfers = []struct {
	name string
	run  transfer
}{
	{name: "NCCL", run: withNCCL},
	{name: "UCX", run: withUCX},
	{name: "rdma_cm", run: withRDMACM},
}

func withNCCL(t *testing.T, from, to end, seconds int) (string, []string) {
	t.Helper()
	rig.Must(t, os.RemoveAll(meeting+"/address"))
	job := func(e end) string {
		return fmt.Sprintf("NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET NCCL_IB_HCA==rxe%d timeout %d %s--preset nccl -- nccl-send ", e.rail, seconds, throughExec)
	}
	source, target := from.ownGID(t, from.rail), to.ownGID(t, to.rail)
	receiver, sender := to.start(job(to)+"receive address"), from.start(job(from)+"send address")
	return sender() + "\n" + receiver(), []string{
		"OOB eth0:" + to.field(t, ".status.podIP"),
		fmt.Sprintf("GID index %s: %s on rdmapod", source.index, source.address),
		fmt.Sprintf("GID index %s: %s on rdmapod", target.index, target.address),
		"GID " + source.index + " (", // NCCL logs the one that it takes only in the sender
		"moved 262144 bytes status 0",
	}
}

// withUCX needs both ends on the same rail.
func withUCX(t *testing.T, from, to end, seconds int) (string, []string) {
	t.Helper()
	// UCX says which GID it takes only in its debug log, which is long.
	job := fmt.Sprintf("UCX_LOG_LEVEL=debug UCX_LOG_FILE=$HOME/ucx UCX_NET_DEVICES=rxe%d:1 timeout %d %s--preset ucx -- ucx_perftest ",
		from.rail, seconds, throughExec)
	const facts = `; echo result $?; grep -h 'inter-node.*tag(\|sgid_index' $HOME/ucx | cut -d']' -f3- | sort -u`
	source, target := from.ownGID(t, from.rail), to.ownGID(t, to.rail)
	address := to.field(t, ".status.podIP")
	server := to.start(job)
	to.shell("until netstat -ltn | grep -q :13337; do sleep 1; done")
	client := from.shell(job + address + " -t tag_bw -s 65536 -n 10 -w 1 -f" + facts)
	return client + "\n" + server(), []string{
		fmt.Sprintf("tag(rc_verbs/rxe%d:1)", from.rail), "dgid=" + netip.AddrFrom16(netip.MustParseAddr(target.address).As16()).String(), "sgid_index=" + source.index + " ", "result 0",
	}
}

// withRDMACM gives the client a source address only if the target does not tell which rail is meant. Otherwise the pod's routes must choose it.
func withRDMACM(t *testing.T, from, to end, seconds int) (string, []string) {
	t.Helper()
	own, target := from.ownGID(t, from.rail), to.ownGID(t, to.rail)
	// Without -C the client goes on until it is stopped, which leaves time to see its connection.
	rping := func(p end) string {
		return fmt.Sprintf("timeout %d %s rping -V -a %s ", seconds, p.prefix, target.address)
	}
	source := ""
	if from.rail != to.rail || from.fabric.hasOneNetwork {
		source = "-I " + own.address
	}
	server := to.start(rping(to) + "-s")
	to.shell("until rdma resource show cm_id | grep -q LISTEN; do sleep 1; done")
	client := from.shell(rping(from) + source + ` -c -v >$HOME/pings & client=$!
		until grep -q rdma-ping-2: $HOME/pings || ! kill -0 $client; do sleep 1; done
		rdma resource show cm_id; kill $client; head -n 3 $HOME/pings; rm $HOME/pings`)
	to.shell("killall rping")
	return client + "\n" + server(), []string{"src-addr " + own.address + ":", "dst-addr " + target.address + ":", "ping data: rdma-ping-2"}
}

// patientSeconds is enough for a transfer on a busy machine.
const patientSeconds = 180

func expectData(t *testing.T, run transfer, from, to end) {
	t.Helper()
	output, want := run(t, from, to, patientSeconds)
	expectIn(t, output, want...)
}

func expectNoData(t *testing.T, run transfer, from, to end) {
	t.Helper()
	output, want := run(t, from, to, 40)
	if strings.Count(output, "RDMA can work here.") != 2 {
		t.Errorf("the transfer has not started in both pods:\n%s", output)
	}
	if success := want[len(want)-1]; strings.Contains(strings.Join(strings.Fields(output), " "), success) {
		t.Errorf("data has moved:\n%s", output)
	}
}

// startPair returns a running pod on each node.
func (f fabric) startPair(t *testing.T) (left, right pod) {
	t.Helper()
	const prefix = throughExec + "--expect-devices=2 --"
	left, right = f.startPod(t, "left", nodeA, prefix), f.startPod(t, "right", nodeB, prefix)
	left.awaitRunning(t, 0)
	right.awaitRunning(t, 0)
	return left, right
}

func TestTwoPodsOnTwoNodes(t *testing.T) {
	l2Fabric.install(t, thisChart)
	left, right := l2Fabric.startPair(t)
	t.Log("\n" + left.routing("-4"))

	for _, transfer := range transfers {
		t.Run(transfer.name+" moves data on the pods' own GIDs", func(t *testing.T) {
			expectData(t, transfer.run, left.on(0), right.on(0))
		})
		t.Run(transfer.name+" moves data back over the VLAN", func(t *testing.T) {
			expectData(t, transfer.run, right.on(1), left.on(1))
		})
	}
	t.Run("the libraries run with no variable set", func(t *testing.T) { testWithNoVariable(t, left, right) })
	t.Run("TCP is closed on the rail, and ping is open", func(t *testing.T) {
		run(t, "", "ip", "address", "add", "10.20.200.1/16", "dev", "rail0")
		defer run(t, "", "ip", "address", "flush", "rail0")
		testClosedPorts(t, left, right)
	})

	t.Run("no data moves when the wire is cut", func(t *testing.T) {
		run(t, "", "ip", "link", "set", nodeB.port("rail0"), "nomaster") // both nodes keep their carrier
		defer run(t, "", "ip", "link", "set", nodeB.port("rail0"), "master", "rail0")
		for _, transfer := range transfers {
			expectNoData(t, transfer.run, left.on(0), right.on(0))
		}
	})
	t.Run("data moves again when the wire is back", func(t *testing.T) {
		for _, transfer := range transfers {
			expectData(t, transfer.run, left.on(0), right.on(0))
		}
	})

	t.Run("a pod hears that its VLAN was made again, and a restart gives its address back", func(t *testing.T) {
		before := right.ownGID(t, 1).address
		nodeB.shell(t, "ip link delete vlan7; "+nodeB.addVLAN())
		await(t, "right: vlan7 was deleted and made again", "get", "events", "--field-selector", "reason=InterfaceLost",
			"--output", `jsonpath={range .items[*]}{.involvedObject.name}: {.message}{end}`)
		right.restart(t)
		if after := right.ownGID(t, 1).address; after != before {
			t.Errorf("its address was %s, and is now %s", before, after)
		}
		expectData(t, withRDMACM, left.on(1), right.on(1))
	})
}

// testWithNoVariable starts each library as it is, and not through exec. Each opens TCP connections where it sees fit.
func testWithNoVariable(t *testing.T, left, right pod) {
	t.Helper()
	rightIP := right.field(t, ".status.podIP")
	limit := fmt.Sprint("timeout ", patientSeconds, " ")
	expectIn(t, left.shell("echo eth0 is $(cat /sys/class/net/eth0/ifindex)"), "eth0 is 100") // the CNI plugin starts at 1000

	t.Run("NCCL", func(t *testing.T) {
		rig.Must(t, os.RemoveAll(meeting+"/address"))
		receiver := right.start(limit + "nccl-send receive address")
		expectIn(t, left.shell(limit+"nccl-send send address"), "moved 262144 bytes status 0")
		expectIn(t, receiver(), "moved 262144 bytes status 0")
	})
	t.Run("UCX", func(t *testing.T) {
		server := right.start(limit + "ucx_perftest")
		right.shell("until netstat -ltn | grep -q :13337; do sleep 1; done")
		expectIn(t, left.shell(limit+"ucx_perftest "+rightIP+" -t tag_bw -s 1048576 -n 4 -w 1 -f"), "status 0")
		expectIn(t, server(), "status 0")
	})
	t.Run("Open MPI", func(t *testing.T) { expectMPI(t, left, right, "") })
}

// expectMPI runs a job of two ranks. options come between those of mpirun and the program.
func expectMPI(t *testing.T, left, right pod, options string) {
	t.Helper()
	// This stands in for ssh, which would need an account for the pods' user.
	const agent = "#!/bin/sh\nhost=$1\nshift\necho \"$*; exit\" | nc $host 2222\n"
	rig.Must(t, os.WriteFile(meeting+"/agent", []byte(agent), 0o755))
	limit := fmt.Sprint("timeout ", patientSeconds, " ")
	server := right.start(limit + "nc -l -p 2222 -e sh")
	right.shell("until netstat -ltn | grep -q :2222; do sleep 1; done")
	output := left.shell(limit + "mpirun --prtemca plm_ssh_agent " + meeting + "/agent --mca mpi_yield_when_idle 1 " +
		"--host " + left.field(t, ".status.podIP") + "," + right.field(t, ".status.podIP") + " " + options + " /tests/mpi-swap")
	expectIn(t, output+server(), "rank 0 has its peer's data", "rank 1 has its peer's data", "status 0")
}

// testClosedPorts has this machine as a stranger on the rail.
func testClosedPorts(t *testing.T, left, right pod) {
	t.Helper()
	onRail := right.ownGID(t, 0).address
	server := right.start("timeout 120 nc -ll -p 8080 -e echo greetings")
	defer func() { right.shell("killall nc"); server() }()
	right.shell("until netstat -ltn | grep -q :8080; do sleep 1; done")

	expectIn(t, left.shell("NCCL_SOCKET_IFNAME=rdmapod "+throughExec+"-- true"), "names a rail, on which TCP is closed")
	expectIn(t, left.shell("nc -w 20 "+right.field(t, ".status.podIP")+" 8080 </dev/null"), "greetings")
	expectIn(t, run(t, "", "busybox", "ping", "-c", "3", "-W", "10", onRail), "bytes from "+onRail)
	expectIn(t, run(t, "", "sh", "-c", "busybox nc -w 10 "+onRail+" 8080 2>&1 || true"), "timed out")
}
