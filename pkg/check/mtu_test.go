package check

import "testing"

func TestAPortsMTUIsComparedWithItsInterfaceAndWithOtherPorts(t *testing.T) {
	const reports1024 = "echo 'hca_id: mlx5_0\n\tport: 1\n\n\t\tactive_mtu: 1024 (3)'"
	run(t, nil, map[string]scenario{
		"lower than its interface allows": {
			change: func(f *fixture) { f.addProgram("ibv_devinfo", reports1024) },
			worst:  Warning, text: "MTU of 1024, although net0 allows 4096",
		},
		"as high as its interface allows": {
			change: func(f *fixture) {
				f.addProgram("ibv_devinfo", reports1024)
				f.setMTU("net0", 1500)
			},
			worst: OK,
		},
		"ibv_devinfo would ask another pod's adapter": {
			change: func(f *fixture) {
				f.addProgram("ibv_devinfo", reports1024)
				f.addInfiniBand(1)
			},
			worst: Warning, text: "open, but not granted",
			never: "MTU",
		},
		"lower than another port's": {
			change: func(f *fixture) {
				f.grantSecondRoCE("10.0.1.2")
				f.setMTU("net1", 1500)
			},
			worst: Warning, text: "mlx5_1 port 1 has an MTU of 1024, and mlx5_0 port 1 has 4096",
		},
		"the headers just fit": {
			change: func(f *fixture) {
				f.grantSecondRoCE("10.0.1.2")
				f.setMTU("net1", 4096+96)
			},
			worst: OK,
		},
		"not known for one port": {
			change: func(f *fixture) {
				f.grantSecondRoCE("10.0.1.2")
				f.setMTU("net1", 0)
			},
			worst: OK,
		},
	})
}
