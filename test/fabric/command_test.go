//go:build e2e

package fabric

// This file has what the tests of "kubectl rdma test" share.

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A command is one run of "kubectl rdma test".
type command struct {
	*exec.Cmd
	t      *testing.T
	output bytes.Buffer
}

// rdmaTest starts the command. Under emulation, each exec can take many seconds.
func rdmaTest(t *testing.T, args string) *command {
	t.Helper()
	c := &command{t: t, Cmd: exec.CommandContext(t.Context(), "kubectl", strings.Fields("rdma test --duration 4s --timeout 60s "+args)...)}
	c.Stdout, c.Stderr = &c.output, &c.output
	rig.Must(t, c.Start())
	return c
}

// expect waits for the end. It checks the exit code and some parts of the output, and that no pod is left.
func (c *command) expect(code int, parts ...string) {
	c.t.Helper()
	_ = c.Wait()
	c.t.Log("\n" + c.output.String())
	if got := c.ProcessState.ExitCode(); got != code {
		c.t.Errorf("the exit code is %d, want %d", got, code)
	}
	expectIn(c.t, c.output.String(), parts...)
	if left := objectsOfTests(c.t, "pods"); left != "" {
		c.t.Errorf("it has left %s", left)
	}
}

const ofTests = "k8s-rdma-shared-dp/test"

func objectsOfTests(t *testing.T, kinds string) string {
	t.Helper()
	return strings.TrimSpace(run(t, "", "kubectl", "get", kinds, "--all-namespaces", "--selector", ofTests, "--output", "name"))
}

// awaitNothingLeft gives the garbage collector its time.
func awaitNothingLeft(t *testing.T) {
	t.Helper()
	rig.Must(t, cluster.Eventually(func() error {
		if left := objectsOfTests(t, "pods,jobs,configmaps,resourceclaimtemplates"); left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	}))
	for _, n := range nodes {
		n.await(t, "! pgrep -f '[i]b_write_bw|[t]est-agent'")
	}
}

// await runs a script on the node until it succeeds.
func (n node) await(t *testing.T, script string) {
	t.Helper()
	rig.Must(t, cluster.Eventually(func() error {
		_, err := n.run(script)
		return err
	}))
}

func (n node) awaitTransfer(t *testing.T) {
	t.Helper()
	n.await(t, "pgrep ib_write_bw")
}

// limitRates makes the wires slower than the guests' CPUs. Otherwise a rate would depend on what else this machine does.
//
// No wire may be much slower than 20 Mb/s. Soft-RoCE destroys a queue pair only once none of its frames is in a queue,
// and meanwhile sends them again after each timeout. If the queue takes longer than that, perftest cannot end.
func limitRates(t *testing.T) {
	t.Helper()
	for _, n := range nodes {
		n.limitRate(t, "rail0", "40mbit")
		n.limitRate(t, "rail1", "40mbit")
	}
}

func (n node) limitRate(t *testing.T, link, rate string) {
	t.Helper()
	n.shell(t, "modprobe sch_tbf; tc qdisc replace dev "+link+" root tbf rate "+rate+" burst 256k limit 4m")
	t.Cleanup(func() {
		if slices.Contains(nodes, n) {
			n.shell(t, "tc qdisc delete dev "+link+" root 2>/dev/null || true")
		}
	})
}

// plug moves the switch's end of a cable until the test ends. Without a switch, the wire drops all frames, and the node keeps its link.
func (c cable) plug(t *testing.T, switchName string) {
	t.Helper()
	place := "nomaster"
	if switchName != "" {
		place = "master " + switchName
	}
	run(t, "", "sh", "-ec", "ip link set "+c.port()+" "+place)
	t.Cleanup(func() { run(t, "", "ip", "link", "set", c.port(), "master", c.link()) })
}

func (n node) swapCables(t *testing.T) {
	t.Helper()
	cable{n, 0}.plug(t, "rail1")
	cable{n, 1}.plug(t, "rail0")
}
