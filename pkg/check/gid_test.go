package check

import "testing"

func TestARoCEPortNeedsAGID(t *testing.T) {
	run(t, nil, map[string]scenario{
		"the pod's own": {
			worst: OK, text: "GID index 7: 10.0.0.2 on net0, RoCE v2",
		},
		"only a veth": {
			change: func(f *fixture) { f.Interfaces = nil },
			worst:  Warning, text: "the node's GID index 3: 10.0.0.1 on eth, RoCE v2, but rdma_cm will not work",
		},
		"the node's is better than another pod's": {
			change: func(f *fixture) {
				f.Interfaces = nil
				f.SetGID("mlx5_0", 2, "10.0.0.98", "net0")
				f.SetGID("mlx5_0", 8, "10.0.0.1", "eth")
			},
			worst: Warning, text: "the node's GID index 9",
		},
		"no GID is shown": {
			change: func(f *fixture) { f.Delete(f.Host.Dir("mlx5_0") + "/ports/1/gids") },
			worst:  Failure, text: "no port works",
		},
		"link-local": {
			change: func(f *fixture) { f.addRoCE(0, "fe80::2") },
			worst:  Warning, text: "give net0 an IP address",
		},
	})
}

func TestAPodWithTheHookIsToldThatARestartGivesItsInterfaceBack(t *testing.T) {
	run(t, nil, map[string]scenario{
		"with the hook":    {change: func(f *fixture) { f.addRoCE(0); f.set("RDMA_CDI_HOOK=1") }, worst: Warning, text: "restart the container"},
		"without the hook": {change: func(f *fixture) { f.addRoCE(0) }, worst: Warning, text: `give the pool "networks"`, never: "restart"},
	})
}
