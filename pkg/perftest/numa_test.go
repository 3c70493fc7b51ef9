package perftest

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestACPUListHasRangesAndSingleCPUs(t *testing.T) {
	cpus := parseCPUList("1-3,64\n")
	if cpus.Count() != 4 || !cpus.IsSet(1) || !cpus.IsSet(3) || !cpus.IsSet(64) {
		t.Errorf("got %v", cpus)
	}
	if none := parseCPUList(""); none.Count() != 0 {
		t.Errorf("an empty list has %d CPUs", none.Count())
	}
}

func TestPerftestRunsNearItsAdapterIfThePodCan(t *testing.T) {
	var own unix.CPUSet
	rig.Must(t, unix.SchedGetaffinity(0, &own))
	first := 0
	for !own.IsSet(first) {
		first++
	}
	host := fakehost.New(t.TempDir())
	host.Write("/sys/devices/system/node/node0/cpulist", strconv.Itoa(first))
	host.Write("/sys/devices/system/node/node1/cpulist", "1023")
	for numaNode, want := range map[int]int{0: 1, 1: own.Count(), -1: own.Count()} {
		var output strings.Builder
		command := exec.CommandContext(t.Context(), "nproc")
		command.Stdout = &output
		rig.Must(t, startNear(host.Root, numaNode, command))
		rig.Must(t, command.Wait())
		if got := strings.TrimSpace(output.String()); got != strconv.Itoa(want) {
			t.Errorf("on the NUMA node %d it has %s CPUs, want %d", numaNode, got, want)
		}
	}
}
