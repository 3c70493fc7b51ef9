package fleet

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

var now = time.Unix(1e9, 0)

// A testNode is a node whose one report a test can change.
type testNode struct {
	*Node
	*report.Explanation
}

func adapter(node, index int) report.Device {
	return report.Device{
		Name: fmt.Sprint("mlx5_", index), Kind: "pf", PCIAddress: fmt.Sprintf("0000:%d0:00.0", index+1),
		Vendor: "15b3", DeviceID: "1021", BoardID: "MT_1", Firmware: "28.43",
		PCIe: []report.PCIeLink{{Speed: 32, Width: 16}},
		Ports: []report.Port{{
			Number: 1, LinkType: "infiniband", State: "ACTIVE", RateGbps: 400, MTU: 4092, Membership: "full",
			Subnets:   []netip.Prefix{netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", index))},
			Addresses: []netip.Addr{netip.MustParseAddr(fmt.Sprintf("10.%d.0.%d", index, node))},
		}},
	}
}

// soundFleet has the nodes n1 and so on, of one model. Each has mlx5_0 and mlx5_1 in rdma/ib.
func soundFleet(count int) *Fleet {
	f := &Fleet{Time: now}
	for number := 1; number <= count; number++ {
		f.Nodes = append(f.Nodes, Node{Name: fmt.Sprint("n", number), Reports: []report.Explanation{{
			Version: report.Version, Model: "R1", PluginVersion: "v2", ConfigHash: "abc", Running: true,
			Devices: []report.Device{adapter(number, 0), adapter(number, 1)},
			Pools:   []report.Pool{poolOf("rdma/ib", 4, "mlx5_0", "mlx5_1")},
		}}})
	}
	return f
}

func poolOf(resource string, healthySlots int, members ...string) report.Pool {
	p := report.Pool{Resource: resource, Offered: true, HealthySlots: healthySlots}
	for _, name := range members {
		p.Members = append(p.Members, report.Verdict{Device: name})
	}
	return p
}

// n returns the node with this number.
func (f *Fleet) n(number int) testNode {
	n := &f.Nodes[number-1]
	return testNode{Node: n, Explanation: &n.Reports[0]}
}

// each changes the nodes with these numbers, or all nodes.
func (f *Fleet) each(change func(testNode), numbers ...int) {
	for i := range f.Nodes {
		if len(numbers) == 0 || slices.Contains(numbers, i+1) {
			change(f.n(i + 1))
		}
	}
}

func (n testNode) port(device int) *report.Port { return &n.Devices[device].Ports[0] }

// removeFirst takes the first adapter out of the node and its pool.
func (n testNode) removeFirst() {
	n.Devices, n.Pools[0].Members = n.Devices[1:], n.Pools[0].Members[1:]
}

// silence takes the node's report away.
func (n testNode) silence(gap Gap) { n.Reports, n.Gap = nil, gap }

// asOldRelease leaves only the fields that 3488db8 reports.
func (n testNode) asOldRelease() {
	n.Version, n.Model, n.PluginVersion = 0, "", ""
	for i := range n.Devices {
		n.Devices[i].Firmware, n.Devices[i].PCIe = "", nil
		p := n.port(i)
		*p = report.Port{Number: p.Number, LinkType: p.LinkType, State: p.State, RateGbps: p.RateGbps}
	}
}

func fault(reason, device, fact string) report.Problem {
	return report.Problem{Reason: reason, Condition: report.Healthy, Device: device, Fact: fact}
}

func doubt(reason, device, fact string) report.Problem {
	return report.Problem{Reason: reason, Condition: report.ConfigOK, InDoubt: true, Device: device, Fact: fact}
}

// A fleetCase changes a sound fleet, and expects lines for its findings. Their columns are one space apart.
type fleetCase struct {
	// nodes is 5 if it is 0.
	nodes  int
	change func(*Fleet)
	want   []string
}

func runCases(t *testing.T, cases map[string]fleetCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := soundFleet(5)
			if c.nodes > 0 {
				f = soundFleet(c.nodes)
			}
			c.change(f)
			whole := Compare(*f)
			for _, n := range f.Nodes {
				for i, r := range n.Reports {
					n.Reports[i] = Essentials(r)
				}
			}
			expectEqual(t, Compare(*f), whole)

			var got []string
			for _, row := range whole.findingRows(false) {
				got = append(got, strings.Join(row, " "))
			}
			expectEqual(t, got, c.want)
		})
	}
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Finding{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
