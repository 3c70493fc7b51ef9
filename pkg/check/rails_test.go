package check

import "testing"

func TestVariablesThatNeedTCPOnAClosedRailGetAWarning(t *testing.T) {
	closed := func(variables ...string) func(*fixture) {
		return func(f *fixture) {
			f.Interfaces["rdmapod4"] = Interface{ClosedTCP: true, HidesAddress: true}
			f.set(variables...)
		}
	}
	run(t, nil, map[string]scenario{
		"no variable":           {change: closed(), worst: OK},
		"the cluster's network": {change: closed("NCCL_SOCKET_IFNAME=net0"), worst: OK},
		"all but the rails":     {change: closed("NCCL_SOCKET_IFNAME=^lo,rdmapod"), worst: OK},
		"the rails":             {change: closed("NCCL_SOCKET_IFNAME=rdmapod"), worst: Warning, text: "NCCL_SOCKET_IFNAME=rdmapod names a rail"},
		"one rail":              {change: closed("NCCL_SOCKET_IFNAME==rdmapod4"), worst: Warning, text: "tcpOnRails"},
		"Gloo":                  {change: closed("GLOO_SOCKET_IFNAME=eth0,rdmapod4"), worst: Warning, text: "GLOO_SOCKET_IFNAME"},
		"UCX's older option":    {change: closed("UCX_IB_ROCE_LOCAL_SUBNET=Y"), worst: Warning, text: "set UCX_IB_ROCE_SUBNET_PREFIX_LEN"},
		"UCX's newer option":    {change: closed("UCX_IB_ROCE_REACHABILITY_MODE=local_subnet"), worst: Warning, text: "set UCX_IB_ROCE_SUBNET_PREFIX_LEN"},
		"UCX with the length":   {change: closed("UCX_IB_ROCE_LOCAL_SUBNET=y", "UCX_IB_ROCE_SUBNET_PREFIX_LEN=16"), worst: OK},
		"UCX over IPv6": {
			change: func(f *fixture) {
				f.Interfaces["rdmapod4"] = Interface{ClosedTCP: true}
				f.set("UCX_IB_ROCE_LOCAL_SUBNET=y")
			}, worst: OK,
		},
		"an open rail": {change: func(f *fixture) { f.set("NCCL_SOCKET_IFNAME=net0", "UCX_IB_ROCE_LOCAL_SUBNET=y") }, worst: OK},
	})
}
