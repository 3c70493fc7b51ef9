package report

import (
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAProblemThatMayBeTheNodesOrTheConfigsHasANote(t *testing.T) {
	down := devices(adapter(0, rdma.Down))
	for wantNote, node := range map[bool]testNode{
		true:  {keys: needsOne, devices: down},
		false: {keys: needsOne, devices: down, hadDevices: devices(active(0))},
	} {
		expectEqual(t, strings.Contains(node.state().Explain().Text(), "  note     Either this node"), wantNote)
	}
}

func TestTextOfAnExplanation(t *testing.T) {
	for name, c := range map[string]struct {
		explanation Explanation
		want        string
	}{
		"an empty node": {want: `
The config has no pool.

This host has no RDMA device.

source   the node's files
`},
		"pools with and without details": {
			explanation: Explanation{
				Node:  "worker",
				Model: "Acme R1", ConfigHash: "0123", PluginVersion: "v2", Running: true,
				Holders: []Holder{
					{Resource: "rdma/ib", Namespace: "ml", Pod: "train", Container: "main", Devices: []string{"a", "b"}},
					{Resource: "rdma/ib", PodUID: "of a pod that may have ended"},
				},
				Warnings: []string{"of the node"},
				Pools: []Pool{
					{Resource: "rdma/absent", Problem: "for other nodes"},
					{Resource: "rdma/plain", Offered: true, AllocationMode: "allDevices"},
					{
						Resource:       "rdma/ib",
						Offered:        true,
						AllocationMode: "perDevice",
						UnhealthySlots: 3,
						Problem:        "too few",
						Warnings:       []string{"of the pool"},
						Parents: []Parent{
							{Device: "a", Netdev: "eth0", Shape: "l2", Range: "10.1.7.0/24"},
							{Device: "b", Netdev: "eth3", Shape: "l2", Range: "10.3.7.0/24", HasGateway: true, Gateway: "10.0.3.1", OnLinkRoute: "10.3.0.0/16"},
							{Device: "a", Netdev: "eth1", Shape: "podRange", HasGateway: true},
							{Device: "a", Netdev: "eth2", Shape: "routed", Range: "10.2.7.0/24", HasGateway: true, Gateway: "10.0.0.6", SwitchRoute: "10.2.7.0/24 via 10.0.0.7"},
						},
						Members: []Verdict{{Device: "a", Reason: "it matches"}},
						LeftOut: []Verdict{{Device: "b", Reason: "it is a VF"}},
					},
				},
			},
			want: `
Node worker
rdma/absent: not offered: for other nodes
rdma/plain: 0 of 0 slots healthy (allDevices), devices: 0
rdma/ib: 0 of 3 slots healthy (perDevice), devices: 1, warnings: 1
warning  of the node

This host has no RDMA device.

rdma/ib
  problem  too few
  warning  of the pool
  network  a: on eth0, with the block 10.1.7.0/24 (l2) and no gateway
  network  b: on eth3, with the block 10.3.7.0/24 (l2) and the gateway 10.0.3.1
           for pods to reach other networks, the gateway needs a route to 10.3.0.0/16 on this link
  network  a: on eth1, with the range that follows from the link's address (podRange) and the
           gateway of that link
  network  a: on eth2, with the block 10.2.7.0/24 (routed) and the gateway 10.0.0.6
           the switch needs the route 10.2.7.0/24 via 10.0.0.7
  in       a: it matches
  out      b: it is a VF
  held by  ml/train (main): a, b

model    Acme R1
config   0123
version  v2
source   the running plugin
`},
	} {
		t.Run(name, func(t *testing.T) { expectEqual(t, "\n"+c.explanation.Text(), c.want) })
	}
}

func TestSummaryHasTheCountsThatAreKnown(t *testing.T) {
	for name, c := range map[string]struct {
		pool Pool
		want string
	}{
		"only slots":      {pool: Pool{APIs: []config.API{config.DevicePlugin}}, want: "3 of 3 slots healthy"},
		"slots in use":    {pool: Pool{SlotsInUse: new(2)}, want: "3 of 3 slots healthy, 2 in use"},
		"an upper bound":  {pool: Pool{SlotsInUse: new(2), AtMost: true}, want: "3 of 3 slots healthy, at most 2 in use"},
		"a bound of zero": {pool: Pool{SlotsInUse: new(0), AtMost: true}, want: "3 of 3 slots healthy, 0 in use"},
		"only DRA": {
			pool: Pool{APIs: []config.API{config.DRA}, ClaimableDevices: new(1)},
			want: "1 claimable through DRA",
		},
		"both APIs": {
			pool: Pool{APIs: []config.API{config.DevicePlugin, config.DRA}, ClaimableDevices: new(1)},
			want: "3 of 3 slots healthy, 1 claimable through DRA",
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := c.pool
			p.Resource, p.Offered, p.AllocationMode, p.HealthySlots = "rdma/ib", true, "allDevices", 3
			expectEqual(t, p.summary(), "rdma/ib: "+c.want+" (allDevices), devices: 0")
		})
	}
}

func TestDevicesWithTheSameKindOfReasonShareALine(t *testing.T) {
	got := verdicts("out ", []Verdict{
		{Device: "a", Reason: "its driver is efa", Group: "another driver"},
		{Device: "b", Reason: "it is a VF", Group: "another kind"},
		{Device: "c", Reason: "its driver is irdma", Group: "another driver"},
		{Device: "d", Reason: "it is a VF", Group: "another kind"},
		{Device: "e", Reason: "it is excluded"},
	})
	expectEqual(t, "\n"+got, `
out a, c: another driver
out b, d: it is a VF
out e: it is excluded
`)
}
