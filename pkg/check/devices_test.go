package check

import (
	"syscall"
	"testing"
)

func TestADeviceCountsOnlyIfItsFileOpens(t *testing.T) {
	run(t, nil, map[string]scenario{
		"it opens": {
			worst: OK, text: "devices that open: mlx5_0",
		},
		"no request": {
			change: func(f *fixture) {
				f.Delete("/dev/infiniband")
				clear(f.Env)
			},
			worst: Failure, text: "resources.limits",
			never: "rdma_cm",
		},
		"no adapter": {
			change: func(f *fixture) { f.Delete("/sys/class/infiniband") },
			worst:  Failure, text: "netns shared",
		},
		"only a mount": {
			change: func(f *fixture) { f.Open = func(string) error { return syscall.EPERM } },
			worst:  Failure, text: "no granted device opens",
			never: "may have been reloaded",
		},
		"a reloaded driver": {
			change: func(f *fixture) { f.Open = func(string) error { return syscall.ENXIO } },
			worst:  Failure, text: "no granted device opens",
			never: "mode 0666",
		},
		"one of two is missing": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.deleteUverbs("mlx5_2")
			},
			worst: Warning, text: "mlx5_2 was granted, but does not open",
		},
		"not granted": {
			change: func(f *fixture) { f.addInfiniBand(1) },
			worst:  Warning, text: "MOFED_ENABLED",
		},
	})
}

func TestConnectingByAddressNeedsRDMACMAndOnInfiniBandIPoIB(t *testing.T) {
	run(t, nil, map[string]scenario{
		"RoCE": {
			worst: OK, text: "rdma_cm opens",
			never: "IPoIB",
		},
		"no rdma_cm": {
			change: func(f *fixture) { f.Delete("/dev/infiniband/rdma_cm") },
			worst:  Warning, text: "modprobe rdma_ucm",
		},
		"no IPoIB": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.Strict = true
			},
			worst: Note, text: "IPoIB",
		},
		"IPoIB without an address": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.Interfaces["ib0"] = Interface{IPoIB: true}
			},
			worst: Note, text: "IPoIB",
		},
		"IPoIB with an address": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.Interfaces["ib0"] = Interface{IPoIB: true, Addresses: f.Interfaces["net0"].Addresses}
			},
			worst: OK,
			never: "IPoIB",
		},
	})
}
