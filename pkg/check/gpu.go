package check

import "strings"

// checkGPUDirect tells a pod with a GPU whether the adapters can reach the GPU's memory.
func (pod Pod) checkGPUDirect() []Finding {
	throughDMABuf := okf("GPUDirect can work through DMA-BUF, with Linux 5.12 or later and libraries that use it")
	switch {
	case pod.hasFile("/dev/kfd"): // an AMD GPU, whose driver always has DMA-BUF
		return []Finding{throughDMABuf}
	case !pod.hasFile("/dev/nvidiactl"): // no GPU
		return nil
	case pod.hasFile("/sys/module/nvidia_peermem") || pod.hasFile("/sys/module/nv_peer_mem"):
		return []Finding{okf("GPUDirect can work through nvidia_peermem")}
	case strings.Contains(pod.readFile("/proc/driver/nvidia/version"), "Open Kernel Module"):
		return []Finding{throughDMABuf}
	}
	return []Finding{notef("GPUDirect cannot work, so data will go through the host's memory: " +
		"on the node, load nvidia_peermem, or use NVIDIA's open kernel modules")}
}
