package check

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// gpuDirect tells a pod with a GPU whether the adapters can reach its memory.
func (e *examination) gpuDirect() {
	exists := func(path string) bool {
		_, err := os.Stat(filepath.Join(e.Root, path))
		return err == nil
	}
	const dmaBuf = "GPUDirect can work through DMA-BUF, with Linux 5.12 or later and libraries that use it"
	driver, _ := hostfs.ReadFile(filepath.Join(e.Root, "/proc/driver/nvidia/version"), 1)
	switch {
	case exists("/dev/kfd"): // AMD's driver always has it
		e.say(OK, dmaBuf)
	case !exists("/dev/nvidiactl"):
	case exists("/sys/module/nvidia_peermem") || exists("/sys/module/nv_peer_mem"):
		e.say(OK, "GPUDirect can work through nvidia_peermem")
	case strings.Contains(string(driver), "Open Kernel Module"):
		e.say(OK, dmaBuf)
	default:
		e.say(Note, "GPUDirect cannot work, so data will go through the host's memory: on the node, load nvidia_peermem, or use NVIDIA's open kernel modules")
	}
}
