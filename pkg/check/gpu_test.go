package check

import "testing"

func TestAPodWithAGPULearnsHowGPUDirectCanWork(t *testing.T) {
	run(t, nil, map[string]scenario{
		"no GPU": {
			worst: OK,
			never: "GPUDirect",
		},
		"AMD": {
			change: func(f *fixture) { f.Write("/dev/kfd", "") },
			worst:  OK, text: "through DMA-BUF",
		},
		"NVIDIA alone": {
			change: func(f *fixture) { f.Write("/dev/nvidiactl", "") },
			worst:  Note, text: "load nvidia_peermem",
		},
		"NVIDIA with peermem": {
			change: func(f *fixture) {
				f.Write("/dev/nvidiactl", "")
				f.Mkdir("/sys/module/nvidia_peermem")
			},
			worst: OK, text: "through nvidia_peermem",
		},
		"NVIDIA's open modules": {
			change: func(f *fixture) {
				f.Write("/dev/nvidiactl", "")
				f.Write("/proc/driver/nvidia/version", "UNIX Open Kernel Module")
			},
			worst: OK, text: "through DMA-BUF",
		},
	})
}
