package perftest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// startNear starts a command on the CPUs of an adapter's NUMA node, so that its memory is there too. With all
// rails at once, the link between two sockets would otherwise be the limit. It takes any CPU if the pod has none there.
func startNear(root string, numaNode int, command *exec.Cmd) error {
	list, _ := os.ReadFile(filepath.Join(root, fmt.Sprintf("/sys/devices/system/node/node%d/cpulist", numaNode)))
	near := parseCPUList(string(list))

	started := make(chan error)
	go func() {
		// A child inherits the CPUs of the thread that starts it. This thread stays locked, so it ends with the goroutine.
		runtime.LockOSThread()
		_ = unix.SchedSetaffinity(0, &near) // the kernel refuses a set without a CPU of the pod
		started <- command.Start()
	}()
	return <-started
}

// parseCPUList reads a list such as 0-31,64-95.
func parseCPUList(list string) (cpus unix.CPUSet) {
	for part := range strings.SplitSeq(strings.TrimSpace(list), ",") {
		var first, last int
		switch numbers, _ := fmt.Sscanf(part, "%d-%d", &first, &last); numbers {
		case 0:
			continue
		case 1:
			last = first
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus.Set(cpu)
		}
	}
	return cpus
}
