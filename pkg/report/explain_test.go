package report

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestDeviceIsExplainedWithoutItsRepresentors(t *testing.T) {
	d := active(0)
	d.PCI = rdma.PCI{Address: "0000:3b:00.0", Vendor: "15b3", DeviceID: "1021", Driver: "mlx5_core"}
	d.NUMANode, d.BoardID = 1, "MT_1"
	d.Ports[0].RateGbps = 400
	d.Netdevs = []rdma.Netdev{{Name: "ib0", Role: rdma.Own}, {Name: "rep0", Role: rdma.Representor}}
	expectEqual(t, testNode{devices: devices(d)}.state().Explain().Devices, []Device{{
		Name:       "mlx5_0",
		Kind:       "pf",
		PCIAddress: "0000:3b:00.0",
		Vendor:     "15b3",
		DeviceID:   "1021",
		Driver:     "mlx5_core",
		NUMANode:   1,
		BoardID:    "MT_1",
		Ports:      []Port{{Number: 1, LinkType: "infiniband", State: "ACTIVE", RateGbps: 400}},
		Netdevs:    []string{"ib0"},
		Files:      []string{"/dev/infiniband/uverbs0"},
	}})
}

func TestPoolIsExplainedWithAVerdictForEachDevice(t *testing.T) {
	snapshot := testNode{
		entries: []string{entry("ib", `"apis": ["devicePlugin", "dra"], `+needsOne), faultyEntry},
		devices: devices(adapter(0, rdma.Down), edited(active(1), asVF)),
		hasDRA:  true,
	}.state().Snapshot
	p := snapshot.Pools[0]
	portIsDown := p.DeviceProblems[0].Message()
	expectEqual(t, State{Snapshot: snapshot}.Explain().Pools, []Pool{
		{
			Resource:         "rdma/ib",
			Offered:          true,
			AllocationMode:   "allDevices",
			UnhealthySlots:   3,
			APIs:             []config.API{config.DevicePlugin, config.DRA},
			Cause:            "too_few_devices",
			Problem:          p.MainProblem().Message(),
			Warnings:         []string{portIsDown},
			Members:          []Verdict{{Device: "mlx5_0", Reason: p.Verdicts[0].Reason}},
			LeftOut:          []Verdict{{Device: "mlx5_1", Reason: p.Verdicts[1].Reason, Group: p.Verdicts[1].Group}},
			DeviceProblems:   []DeviceProblem{{Device: "mlx5_0", Cause: "down", Message: portIsDown, Condition: ConfigOK}},
			ClaimableDevices: new(0),
			InDoubt:          true,
		},
		{Resource: "rdma/faulty", Problem: "its entry in the config has a fault: see validate"},
	})
}

func TestOnlyADeviceThatStillHasTimeToReturnIsAwaited(t *testing.T) {
	for history, want := range map[pool.History]bool{pool.Returning: true, pool.Had: false, pool.NeverHad: false} {
		snapshot := testNode{devices: devices(adapter(0, rdma.Down))}.state().Snapshot
		snapshot.Pools[0].DeviceProblems[0].History = history
		expectEqual(t, State{Snapshot: snapshot}.Explain().Pools[0].DeviceProblems[0].Awaited, want)
	}
}

func TestEachWarningIsShownOnce(t *testing.T) {
	const bothAPIs = `"apis": ["devicePlugin", "dra"]`
	withRepresentors := func(d *rdma.Device) { d.PhysicalPortsUnknown = true }
	for name, c := range map[string]struct {
		node                   testNode
		wantOfNode, wantOfPool []string
	}{
		"a sound pool": {node: testNode{keys: bothAPIs, devices: devices(active(0)), hasDRA: true}},
		"a second port that is down": {
			node:       testNode{devices: devices(adapter(0, rdma.Active, rdma.Down))},
			wantOfPool: []string{"mlx5_0 port 2 is DOWN"},
		},
		"a port that may be a representor's": {
			node:       testNode{devices: devices(edited(adapter(0, rdma.Active, rdma.Down), withRepresentors))},
			wantOfPool: []string{"the kernel does not tell which ports"},
		},
		"a member that does not answer": {
			node:       testNode{devices: devices(active(0), edited(active(1), unanswered))},
			wantOfPool: []string{"mlx5_1 port 1 does not answer"},
		},
		"another device that does not answer": {
			node:       testNode{devices: devices(active(0), edited(edited(active(1), asVF), unanswered))},
			wantOfNode: []string{"mlx5_1 port 1 does not answer"},
		},
		"a lost adapter": {
			node:       testNode{hadDevices: devices(active(0), active(1)), devices: devices(active(0))},
			wantOfPool: []string{"mlx5_1"},
		},
		"a lost adapter that the pool's problem names": {node: testNode{hadDevices: devices(active(0))}},
		"a problem for claims alone": {
			node:       testNode{keys: bothAPIs, devices: devices(active(0)), hasDRA: true, adjust: withoutCDISpec},
			wantOfPool: []string{"it cannot be claimed through DRA: it offers nothing until its CDI spec is written"},
		},
		"a binary for DRA, and no pool for it": {
			node:       testNode{keys: `"apis": "devicePlugin"`, devices: devices(active(0)), hasDRA: true},
			wantOfNode: []string{"no pool of the config is for DRA"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			explanation := c.node.state().Explain()
			expectStarts(t, explanation.Warnings, c.wantOfNode)
			expectStarts(t, explanation.Pools[0].Warnings, c.wantOfPool)
		})
	}
}

func TestAParentShowsItsAddressesOnlyIfTheyAreKnown(t *testing.T) {
	prefix := netip.MustParsePrefix
	l2 := rdma.Network{Host: prefix("10.0.0.0/24"), Pod: prefix("10.1.0.0/16")}
	routed := rdma.Network{Host: l2.Host, Pod: l2.Pod, Routed: true}
	way := rdma.Way{Gateways: []netip.Addr{netip.MustParseAddr("10.0.0.6")}}
	p := &pool.Pool{Members: []pool.Member{{Device: active(0), Parents: []rdma.Parent{
		{Placement: rdma.Placement{Network: l2, Address: prefix("10.0.0.7/24")}, Netdev: rdma.Netdev{Name: "eth0"}},
		{Placement: rdma.Placement{Network: l2, Address: prefix("10.0.0.7/24")}, Netdev: rdma.Netdev{Name: "eth0"}, Way: way},
		{Placement: rdma.Placement{Network: routed, Address: prefix("10.0.0.7/31")}, Netdev: rdma.Netdev{Name: "eth1"}, Way: way},
		{Placement: rdma.Placement{Network: routed, Address: prefix("10.0.0.0/31")}, Netdev: rdma.Netdev{Name: "eth2", IsRecorded: true}, Way: way},
		{Placement: rdma.Placement{Network: rdma.Network{Host: prefix("fd02::/16")}, Address: prefix("fd02:1::7/64")}, Netdev: rdma.Netdev{Name: "eth3"}},
	}}}}
	expectEqual(t, parentsOf(p), []Parent{
		{Device: "mlx5_0", Netdev: "eth0", Shape: "l2", Range: "10.1.7.0/24", Block: "10.1.7.0/24"},
		{Device: "mlx5_0", Netdev: "eth0", Shape: "l2", Range: "10.1.7.0/24", Block: "10.1.7.0/24", HasGateway: true, Gateway: "10.0.0.6", OnLinkRoute: "10.1.0.0/16"},
		{
			Device: "mlx5_0", Netdev: "eth1", Shape: "routed", Range: "10.1.7.0/24", Block: "10.1.7.0/24",
			HasGateway: true, Gateway: "10.0.0.6", SwitchRoute: "10.1.7.0/24 via 10.0.0.7",
		},
		{Device: "mlx5_0", Netdev: "eth2", Shape: "routed", HasGateway: true},
		{Device: "mlx5_0", Netdev: "eth3", Shape: "ipv6", Range: "fd02:1::/64"},
	})
}

func TestExplanationHasNoNullInJSON(t *testing.T) {
	n := testNode{entries: []string{entry("ib", ""), faultyEntry}, devices: devices(edited(active(0), withoutFiles))}
	for _, snapshot := range []*pool.Snapshot{{}, n.state().Snapshot} {
		text, err := json.Marshal(State{Snapshot: snapshot}.Explain())
		if err != nil || strings.Contains(string(text), "null") {
			t.Errorf("got %s, %v", text, err)
		}
	}
}

func TestARefusedConfigIsAWarningThatTellsWhatIsShown(t *testing.T) {
	state := testNode{}.state()
	state.Config.Refusals = []string{"a typo"}
	expectEqual(t, state.Explain().Warnings, []string{"the config file is refused, so this shows the last good config: a typo"})
	state.Config.InForce.Config = nil
	expectEqual(t, state.Explain().Warnings, []string{"the config file is refused: a typo"})
}
