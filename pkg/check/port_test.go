package check

import (
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestEachPortGetsItsStateAndItsFix(t *testing.T) {
	run(t, nil, map[string]scenario{
		"in INIT": {
			change: func(f *fixture) { f.SetState("mlx5_0", 1, fakehost.Init) },
			worst:  Failure, text: "no port works: mlx5_0 port 1",
		},
		"iWARP without its interface": {
			change: func(f *fixture) { f.Write(f.Host.Dir("mlx5_0")+"/node_type", "4: RNIC") },
			worst:  Failure, text: "no port works",
		},
		"iWARP with its interface": {
			change: func(f *fixture) {
				f.Remove("mlx5_0")
				f.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:03:00.0", Ports: fakehost.RoCE("eth0")})
				f.Write(f.Host.Dir("mlx5_0")+"/node_type", "4: RNIC")
			},
			worst: OK, text: "mlx5_0 port 1 is ACTIVE at 400 Gb/s",
		},
		"slower than another": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.SetRate("mlx5_2", 1, 100)
			},
			worst: Warning, text: "mlx5_2 port 1 runs at 100 Gb/s",
		},
		"a slow PCIe link": {
			change: func(f *fixture) { f.SetPCIe("mlx5_0", "8.0 GT/s PCIe", 4) },
			worst:  Warning, text: "of 400 Gb/s: this is a fault of the node",
		},
		"limited P_Key": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.Write(f.Host.Dir("mlx5_1")+"/ports/1/pkeys/0", "0x7fff")
			},
			worst: Warning, text: "0x7fff, has limited membership",
		},
		"no bridge": {
			worst: OK,
			never: "management bridge",
		},
	})
}
