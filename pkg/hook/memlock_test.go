package hook

import (
	"os"
	"os/exec"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestTheHighestMemlockOfAContainersPoolsCounts(t *testing.T) {
	tasks := []grant.Task{{Name: "low", Memlock: 1}, {Name: "high", Memlock: 3}, task(4, first)}
	expect(t, "the task", highestMemlock(tasks).Name, "high")
}

func TestALowerLimitOfTheRuntimeStopsTheContainer(t *testing.T) {
	c := call{limits: []oci.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: 1}, {Type: "RLIMIT_MEMLOCK", Soft: 4096}}}
	rig.Must(t, c.checkOwnLimit(4096))
	expectFailure(t, c.raiseMemlock(4097), grant.LimitOverridden, "its own limit of 4096 bytes")
}

func TestOnlyAShimThatServesThisPodAloneIsRaised(t *testing.T) {
	const sandbox, group = "io.kubernetes.cri.sandbox-id", "io.containerd.runc.v2.group"
	shim := []string{"containerd-shim-runc-v2", "-namespace", "k8s.io", "-id", "pod"}
	for _, c := range []struct {
		name        string
		annotations map[string]string
		command     []string
		want        bool
	}{
		{name: "its own", annotations: map[string]string{sandbox: "pod"}, command: shim, want: true},
		{name: "another pod's", annotations: map[string]string{sandbox: "k8s.io"}, command: shim},
		{name: "a shared one", annotations: map[string]string{sandbox: "pod", group: ""}, command: shim},
		{name: "another program", annotations: map[string]string{sandbox: "pod"}, command: []string{"conmon", "-id", "pod"}},
		{name: "a flag with no value", annotations: map[string]string{sandbox: "pod"}, command: shim[:4]},
		{name: "no pod", command: shim[:1]},
	} {
		expect(t, c.name, call{annotations: c.annotations}.isOwnShim(c.command), c.want)
	}
}

func TestALimitIsRaisedAndNeverLowered(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	rig.Must(t, child.Start())
	pid := child.Process.Pid
	expect(t, "its parent", parentOf(pid), os.Getpid())
	expect(t, "its command", commandOf(os.Getpid())[1], os.Args[1])

	limit := unix.Rlimit{Cur: 4096, Max: 16384}
	rig.Must(t, unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, &limit, nil))
	for _, least := range []uint64{8192, 1} {
		rig.Must(t, raiseLimit(pid, least))
		rig.Must(t, unix.Prlimit(pid, unix.RLIMIT_MEMLOCK, nil, &limit))
		expect(t, "the limit", limit, unix.Rlimit{Cur: 8192, Max: 16384})
	}

	rig.Must(t, child.Process.Kill())
	_ = child.Wait()
	expectFailure(t, raiseLimit(pid, 1), grant.BadCall, "no such process")
}
