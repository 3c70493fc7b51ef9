package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestTheTestGetsThePortsThatAJobWouldUse(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fixture)
		pools  string
		// want has the start of a line for each port, or of the reason for which there is none.
		want []string
	}{
		"the pod's own GID": {
			change: func(f *fixture) {
				i := f.Interfaces["net0"]
				i.Subnets = []netip.Prefix{netip.MustParsePrefix("10.9.0.0/24"), netip.MustParsePrefix("10.0.0.0/24")}
				f.Interfaces["net0"] = i
			},
			pools: "rdma/a", want: []string{"rdma/a mlx5_0 0000:01:00.0 ACTIVE 7 10.0.0.0/24 ."},
		},
		"the node's GID": {change: func(f *fixture) { f.addRoCE(0) }, pools: "rdma/a", want: []string{"rdma/a mlx5_0 0000:01:00.0 ACTIVE 3 invalid Prefix ."}},
		"one rail without an interface": {
			change: func(f *fixture) { f.grantSecondRoCE() }, pools: "rdma/b rdma/a",
			want: []string{"rdma/a mlx5_0", "rdma/b mlx5_1 0000:02:00.0 ACTIVE 3 invalid Prefix mlx5_1 port 1 is ACTIVE"},
		},
		"a dead link": {
			change: func(f *fixture) {
				f.useInfiniBand()
				f.portDown("mlx5_2")
			},
			pools: "rdma/a", want: []string{"rdma/a mlx5_1 0000:02:00.0 ACTIVE 0 invalid Prefix .", "rdma/a mlx5_2 0000:03:00.0 DOWN 0 invalid Prefix port 1 is DOWN"},
		},
		"a device of no pool": {change: func(f *fixture) { f.addInfiniBand(1) }, pools: "rdma/a", want: []string{"rdma/a mlx5_0"}},
		"pools of Mellanox's plugin": {
			change: func(f *fixture) { f.addInfiniBand(1) }, pools: "rdma/x rdma/a rdma/y", want: []string{"rdma/a mlx5_0", "rdma/x,rdma/y mlx5_1"},
		},
		"iWARP": {
			change: func(f *fixture) { f.Write(f.Host.Dir("mlx5_0")+"/node_type", "4: RNIC") }, pools: "rdma/a",
			want: []string{"rdma/a mlx5_0 0000:01:00.0 ACTIVE 0 invalid Prefix the test works only on InfiniBand and RoCE"},
		},
		"too little memory": {change: func(f *fixture) { f.limitLockedMemory(64 * kib) }, pools: "rdma/a", want: []string{"locked memory is limited to 64 KiB"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			c.change(f)
			ports, unusable, err := PortsToTest(f.Pod, strings.Fields(c.pools))
			var got []string
			for _, p := range ports {
				got = append(got, fmt.Sprintf("%s %s %s %s %d %s %s.", p.Pool, p.Device, p.PCIAddress, p.State, p.GIDIndex, p.Subnet, p.Unusable))
			}
			if unusable != "" {
				got = append(got, unusable)
			}
			if err != nil || !slices.EqualFunc(got, c.want, strings.HasPrefix) {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}
