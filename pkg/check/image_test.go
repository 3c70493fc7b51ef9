package check

import (
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestTheImageNeedsAProviderForEachAdapter(t *testing.T) {
	run(t, nil, map[string]scenario{
		"no libibverbs": {
			change: func(f *fixture) { f.Delete("/usr") },
			worst:  Note, text: "no libibverbs",
		},
		"no provider": {
			change: func(f *fixture) { f.Delete("/usr/lib/x86_64-linux-gnu/libibverbs") },
			worst:  Warning, text: "not its mlx5 provider",
		},
		"both in LD_LIBRARY_PATH": {
			change: func(f *fixture) {
				f.Delete("/usr")
				f.Write("/job/libibverbs.so.1.14", "")
				f.Write("/job/libmlx5-rdmav34.so", "")
				f.set("LD_LIBRARY_PATH=/job")
			},
			worst: OK,
			never: "libibverbs",
		},
		"an unknown driver": {
			change: func(f *fixture) {
				f.Remove("mlx5_0")
				f.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:03:00.0", Driver: "other"})
			},
			worst: OK,
		},
		"ibv_devices does not list the adapter": {
			change: func(f *fixture) { f.addProgram("ibv_devices", "echo mlx5_01") },
			worst:  Warning, text: "does not fit this kernel",
		},
		"ibv_devices has a provider of its own": {
			change: func(f *fixture) {
				f.Delete("/usr/lib/x86_64-linux-gnu/libibverbs")
				f.addProgram("ibv_devices", "echo ' mlx5_0 0123'")
			},
			worst: OK, text: "opens",
		},
	})
}
