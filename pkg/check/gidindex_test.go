package check

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestALibraryGetsAnIndexThatIsBestOnAllPorts(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"IPv4 comes first": {
			change:    func(f *fixture) { f.addRoCE(0, "169.254.0.2", "2001:db8::2", "10.0.0.2") },
			variables: []string{"NCCL_IB_GID_INDEX=11", firstRoCE},
			worst:     OK,
		},
		"then IPv6": {
			change:    func(f *fixture) { f.addRoCE(0, "169.254.0.2", "2001:db8::2") },
			variables: []string{"NCCL_IB_GID_INDEX=9", firstRoCE},
			worst:     OK,
		},
		"the node's is the last": {
			change: func(f *fixture) {
				f.addRoCE(0)
				f.grantSecondRoCE()
			},
			variables: []string{"NCCL_IB_GID_INDEX=3", bothRoCE},
			worst:     Warning, text: "rdma_cm will not work",
		},
		"a port without a GID of the pod is left out": {
			change:    func(f *fixture) { f.grantSecondRoCE() },
			variables: []string{"NCCL_IB_GID_INDEX=7", firstRoCE},
			worst:     Warning, text: "mlx5_1 port 1 is ACTIVE at 400 Gb/s, but has no GID of this pod",
		},
		"the ports differ": {
			change:    func(f *fixture) { f.grantSecondRoCE("", "10.0.1.2") },
			variables: []string{bothRoCE},
			worst:     Warning, text: "do not have the same index",
		},
		"the ports differ, and every address is the job's own": {
			change: func(f *fixture) {
				f.grantSecondRoCE("", "10.0.1.2")
				for n, name := range []string{"mlx5_0", "mlx5_1"} {
					f.SetGID(name, 2, "fe80::2", "eth")
					f.SetGID(name, 4, "fe80::3", fmt.Sprint("net", n))
				}
			},
			variables: []string{bothRoCE},
			worst:     OK,
		},
		"a later index suits both": {
			change: func(f *fixture) {
				f.addRoCE(0, "10.0.0.2", "10.1.0.2")
				f.grantSecondRoCE("", "10.0.1.2")
			},
			variables: []string{"NCCL_IB_GID_INDEX=9", bothRoCE},
			worst:     OK,
		},
	})
}

func TestTheJobsOwnChoiceOfAGIDIsOnlyChecked(t *testing.T) {
	run(t, []string{"nccl"}, map[string]scenario{
		"the right index": {
			change:    func(f *fixture) { f.set("NCCL_IB_GID_INDEX=7") },
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"left to the library": {
			change:    func(f *fixture) { f.set("NCCL_IB_GID_INDEX=-1") },
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"an index that is no number": {
			change:    func(f *fixture) { f.set("NCCL_IB_GID_INDEX=auto") },
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"an empty value is no choice": {
			change:    func(f *fixture) { f.set("NCCL_IB_GID_INDEX=") },
			variables: []string{"NCCL_IB_GID_INDEX=7", firstRoCE},
			worst:     OK,
		},
		"an index with no GID": {
			change:    func(f *fixture) { f.set("NCCL_IB_GID_INDEX=9") },
			variables: []string{firstRoCE},
			worst:     Warning, text: "picks no GID of mlx5_0 port 1",
		},
		"another pod's index": {
			change:    func(f *fixture) { f.set("NCCL_IB_GID_INDEX=5") },
			variables: []string{firstRoCE},
			worst:     Warning, text: "not this pod's",
		},
		"the node's index, in a pod with no GID": {
			change: func(f *fixture) {
				f.addRoCE(0)
				f.set("NCCL_IB_GID_INDEX=3")
			},
			variables: []string{firstRoCE},
			worst:     Warning, text: "has no GID of this pod",
			never: "remove it",
		},
		"the right subnet": {
			change:    func(f *fixture) { f.set("NCCL_IB_ADDR_RANGE=10.0.0.0/24") },
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"a wrong subnet": {
			change:    func(f *fixture) { f.set("NCCL_IB_ADDR_RANGE=10.7.0.0/24") },
			variables: []string{firstRoCE},
			worst:     Warning, text: "picks no GID",
		},
		"the right family": {
			change:    func(f *fixture) { f.set("NCCL_IB_ADDR_FAMILY=AF_INET") },
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"a wrong family": {
			change:    func(f *fixture) { f.set("NCCL_IB_ADDR_FAMILY=AF_INET6") },
			variables: []string{firstRoCE},
			worst:     Warning, text: "not this pod's",
		},
		"a version that the pod has": {
			change:    func(f *fixture) { f.set("NCCL_IB_ROCE_VERSION_NUM=1") },
			variables: []string{firstRoCE},
			worst:     OK,
		},
		"a version that only others have": {
			change: func(f *fixture) {
				f.Delete(f.Host.Dir("mlx5_0") + "/ports/1/gids/6")
				f.set("NCCL_IB_ROCE_VERSION_NUM=1")
			},
			variables: []string{firstRoCE},
			worst:     Warning, text: "not this pod's",
		},
	})
}

func TestAllRailsOfTheHookTakeTheSameFamily(t *testing.T) {
	// rails gives the pod an interface of the hook on each of two adapters, and an eth0 with both families.
	rails := func(first, second []string) func(*fixture) {
		return func(f *fixture) {
			f.addRoCE(0)
			f.grantSecondRoCE()
			f.Interfaces = map[string]Interface{"eth0": {Addresses: []netip.Addr{netip.MustParseAddr("10.244.0.5"), netip.MustParseAddr("fd44::5")}}}
			for n, addresses := range [][]string{first, second} {
				name, i := fmt.Sprint("rdmapod", n), Interface{MTU: 9000}
				for place, address := range addresses {
					f.SetGID(fmt.Sprint("mlx5_", n), 6+2*place, address, name)
					i.Addresses = append(i.Addresses, netip.MustParseAddr(address))
				}
				f.Interfaces[name] = i
			}
		}
	}
	ipv6, both := []string{"fe80::9", "fd02::9"}, []string{"fe80::9", "fd02::9", "10.20.0.9"}
	run(t, []string{"nccl"}, map[string]scenario{
		"IPv6 beside the node's IPv4": {change: rails(ipv6, ipv6), variables: []string{"NCCL_IB_GID_INDEX=9", bothRoCE}, worst: OK},
		"both on all rails":           {change: rails(both, both), variables: []string{"NCCL_IB_GID_INDEX=11", bothRoCE}, worst: OK},
		"IPv4 on only one rail":       {change: rails(both, ipv6), variables: []string{"NCCL_IB_GID_INDEX=9", bothRoCE}, worst: OK},
		"IPv6 on only one rail": {
			change: rails(both, []string{"fe80::8", "fe80::9", "10.20.0.9"}), variables: []string{"NCCL_IB_GID_INDEX=11", bothRoCE}, worst: OK,
		},
	})
}

func TestIPv6WithoutACommonIndexIsChosenInAnotherWay(t *testing.T) {
	apart := func(first, second string) func(*fixture) {
		return func(f *fixture) {
			f.addRoCE(0, first)
			f.grantSecondRoCE("", second)
		}
	}
	const ucxList = "UCX_NET_DEVICES=mlx5_0:1,mlx5_1:1,lo"
	run(t, []string{"ucx"}, map[string]scenario{
		"UCX":               {change: apart("fd02::9", "fd02:1::9"), variables: []string{ucxList, "UCX_IB_ROCE_SUBNETS=fd02::9/128,fd02:1::9/128"}, worst: OK},
		"one port has IPv4": {change: apart("fd02::9", "10.0.1.2"), variables: []string{ucxList}, worst: Warning, text: "do not have the same index"},
		"one is link-local": {change: apart("fd02::9", "fe80::9"), variables: []string{ucxList}, worst: Warning, text: "do not have the same index"},
	})
	run(t, []string{"nccl"}, map[string]scenario{
		"NCCL": {change: apart("fd02::9", "fd02:1::9"), variables: []string{bothRoCE, "NCCL_IB_ADDR_FAMILY=AF_INET6"}, worst: Warning, text: "do not have the same index"},
	})
}
