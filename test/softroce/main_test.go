//go:build e2e

// Package softroce tests the binary against a real RDMA kernel, with Soft-RoCE.
// The tests run in turn, in a guest that run.sh boots. Only the last, with the pods, leaves Debian's own module.
package softroce

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const binary = "k8s-rdma-shared-dp"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell changes the guest's kernel, so it refuses to run anywhere else.
func shell(t *testing.T, script string) string {
	t.Helper()
	if os.Getenv("SANDBOX") == "" {
		t.Fatal("missing: the guest: run this through make e2e-rdma")
	}
	output, err := cluster.Run("", "sh", "-ec", script)
	must(t, err)
	return output
}

// reset removes every RDMA device when the test ends.
func reset(t *testing.T) {
	t.Helper()
	t.Cleanup(func() {
		shell(t, `for d in $(ls /sys/class/infiniband); do rdma link delete $d; done
			ip link delete bond0 2>/dev/null || true
			for n in eth0 eth1; do ip address flush $n; ip link set $n down; done`)
	})
}

// useWireModule replaces Debian's Soft-RoCE with the one that addresses its frames as an
// adapter does, which a pod's own GID needs. It stays for the tests that follow. See test/cluster/rxe.
func useWireModule(t *testing.T) {
	t.Helper()
	shell(t, "modprobe -a rdma_rxe rdma_ucm; rmmod rdma_rxe; insmod /in/rxe-wire.ko")
}

func writeConfig(t *testing.T, config string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.json")
	must(t, os.WriteFile(path, []byte(config), 0o644))
	return path
}

func startPlugin(t *testing.T, args ...string) *rig.Process {
	t.Helper()
	return startProgram(t, binary, args...)
}

func startProgram(t *testing.T, program string, args ...string) *rig.Process {
	t.Helper()
	p := rig.Start(program, args...)
	t.Cleanup(func() {
		if err := p.Stop(syscall.SIGTERM); err != nil {
			t.Error("the plugin:", err)
		}
		t.Log("the plugin's log:\n" + p.Log.String())
	})
	return p
}

// guestOutput names a file in the folder that the guest shares with the host.
func guestOutput(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("GUEST_OUTPUT")
	if dir == "" {
		t.Fatal("missing: the guest's output: run this through make e2e-rdma")
	}
	return filepath.Join(dir, name)
}
