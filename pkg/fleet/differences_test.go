package fleet

import (
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func oldFirmware(n testNode) { n.Devices[0].Firmware = "28.39" }

func TestEachValueOfAnAdapterIsCompared(t *testing.T) {
	on2 := func(change func(testNode)) func(*Fleet) { return func(f *Fleet) { change(f.n(2)) } }
	runCases(t, map[string]fleetCase{
		"nothing": {change: func(*Fleet) {}},
		"the state, which hides the values that follow from it": {
			change: on2(func(n testNode) {
				*n.port(1) = report.Port{Number: 1, LinkType: "infiniband", State: "DOWN", MTU: 1500, Subnets: []netip.Prefix{}}
			}),
			want: []string{"n2 differs mlx5_1 port 1 is DOWN; 9 ports are ACTIVE"},
		},
		"the link type": {
			change: on2(func(n testNode) { n.port(0).LinkType = "ether" }),
			want:   []string{"n2 differs mlx5_0 port 1 has the link type ether; 9 ports have the link type infiniband"},
		},
		"the address": {
			change: on2(func(n testNode) { n.port(0).Subnets, n.port(0).Addresses = []netip.Prefix{}, nil }),
			want:   []string{"n2 differs mlx5_0 port 1 has no address; 9 ports have an address"},
		},
		"an address that is not known yet": {change: on2(func(n testNode) { n.port(0).Subnets = nil })},
		"the P_Key": {
			change: on2(func(n testNode) { n.port(0).Membership = "limited" }),
			want:   []string{"n2 differs mlx5_0 port 1 has limited P_Key membership; 9 ports have full P_Key membership"},
		},
		"the rate, and the MTU of both ports": {
			change: on2(func(n testNode) { n.port(0).MTU, n.port(1).MTU, n.port(1).RateGbps = 2044, 2044, 200 }),
			want: []string{
				"n2 differs mlx5_1 port 1 runs at 200 Gb/s; 9 ports run at 400 Gb/s",
				"n2 differs mlx5_0 port 1, mlx5_1 port 1 have MTU 2044; 8 ports have MTU 4092",
			},
		},
		"the PCIe link": {
			change: on2(func(n testNode) { n.Devices[0].PCIe[0].Speed = 16 }),
			want:   []string{"n2 differs mlx5_0 runs at PCIe x16 at 16 GT/s; 9 adapters run at PCIe x16 at 32 GT/s"},
		},
		"the board and the firmware": {
			change: on2(func(n testNode) { n.Devices[0].BoardID, n.Devices[0].Firmware = "MT_2", "28.39" }),
			want: []string{
				"n2 differs mlx5_0 has the board MT_2; 9 adapters have the board MT_1",
				"n2 differs mlx5_0 has firmware 28.39; 9 adapters have firmware 28.43",
			},
		},
		"the IDs, which hide the board and the firmware": {
			change: on2(func(n testNode) { d := &n.Devices[0]; d.DeviceID, d.BoardID, d.Firmware = "101b", "MT_2", "20.1" }),
			want:   []string{"n2 differs mlx5_0 has the PCI IDs 15b3:101b; 9 adapters have the PCI IDs 15b3:1021"},
		},
		"a second port, which has a usual value of its own": {
			change: func(f *Fleet) {
				f.each(func(n testNode) {
					n.Devices[0].Ports = append(n.Devices[0].Ports, report.Port{Number: 2, State: "DOWN"})
				})
				f.n(3).Devices[0].Ports[1].State = "INIT"
			},
			want: []string{"n3 differs mlx5_0 port 2 is INIT; 4 ports are DOWN"},
		},
	})
}

func TestAValueDiffersOnlyFromMoreThanHalfOfThreeOrMoreNodes(t *testing.T) {
	runCases(t, map[string]fleetCase{
		"one of two":  {nodes: 2, change: func(f *Fleet) { f.each(oldFirmware, 1) }},
		"two of four": {nodes: 4, change: func(f *Fleet) { f.each(oldFirmware, 1, 2) }},
		"one of three": {
			nodes: 3, change: func(f *Fleet) { f.each(oldFirmware, 1) },
			want: []string{"n1 differs mlx5_0 has firmware 28.39; 5 adapters have firmware 28.43"},
		},
		"a value that most have in one place": {change: func(f *Fleet) { f.each(oldFirmware) }},
		"one of another kind": {change: func(f *Fleet) {
			f.each(oldFirmware, 1)
			f.n(1).Model = "R2"
		}},
		"nodes of 3488db8 tell less, and do not differ for that": {
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Label = "gpu" })
				f.each(testNode.asOldRelease, 1, 2)
				f.n(1).port(0).RateGbps = 200
				f.IsRollingOut = true
			},
			want: []string{"n1 differs mlx5_0 port 1 runs at 200 Gb/s; 9 ports run at 400 Gb/s"},
		},
	})
}

func TestADifferenceThatAProblemExplainsIsLeftOut(t *testing.T) {
	runCases(t, map[string]fleetCase{
		"a dead link": {
			change: func(f *Fleet) {
				n := f.n(2)
				n.port(0).State = "DOWN"
				n.Problems = []report.Problem{fault("LinkDown", "mlx5_0", "mlx5_0 is DOWN")}
				n.port(1).RateGbps = 200
				oldFirmware(n)
			},
			want: []string{
				"n2 LinkDown mlx5_0 is DOWN",
				"n2 differs mlx5_1 port 1 runs at 200 Gb/s; 8 ports run at 400 Gb/s",
				"n2 differs mlx5_0 has firmware 28.39; 9 adapters have firmware 28.43",
			},
		},
		"a lost adapter": {
			change: func(f *Fleet) {
				f.n(2).removeFirst()
				f.n(2).Problems = []report.Problem{fault("AdapterLost", "mlx5_0", "mlx5_0 is lost")}
			},
			want: []string{"n2 AdapterLost mlx5_0 is lost"},
		},
		"a fault does not explain another adapter's absence": {
			change: func(f *Fleet) {
				f.n(2).removeFirst()
				f.n(2).Problems = []report.Problem{fault("PCIeLinkSlow", "mlx5_1", "mlx5_1 is slow")}
			},
			want: []string{"n2 PCIeLinkSlow mlx5_1 is slow", "n2 differs 1 adapter in rdma/ib (missing: 0000:10:00.0); 4 nodes have 2"},
		},
	})
}

func TestAPortThatManyNodesHaveActiveShouldBeActive(t *testing.T) {
	down := func(numbers ...int) func(*Fleet) {
		return func(f *Fleet) { f.each(func(n testNode) { n.port(1).State = "DOWN" }, numbers...) }
	}
	runCases(t, map[string]fleetCase{
		"a dead switch takes it from most nodes": {
			nodes: 8, change: down(1, 2, 3, 4, 5, 6),
			want: []string{"6 nodes differs mlx5_1 port 1 is DOWN; 10 ports are ACTIVE. Nodes: n1, n2, n3, n4, n5, n6"},
		},
		"less than a quarter have a cable": {
			nodes: 9, change: down(1, 2, 3, 4, 5, 6, 7),
			want: []string{"2 nodes differs mlx5_1 port 1 is ACTIVE; 7 ports are DOWN. Nodes: n8, n9"},
		},
		"one node has a cable": {nodes: 3, change: down(1, 2), want: []string{"n3 differs mlx5_1 port 1 is ACTIVE; 2 ports are DOWN"}},
	})
}
