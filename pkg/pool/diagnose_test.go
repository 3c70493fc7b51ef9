package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAPoolSaysWhyItHasNoHealthySlot(t *testing.T) {
	for _, c := range []struct {
		name, keys string
		// before is the host at an earlier scan.
		before, host rdma.Host
		wantCause    Cause
		wantMessage  string
	}{
		{name: "no device", wantCause: NoDevices, wantMessage: "no RDMA device was found"},
		{
			name: "no device matches", host: activeHost(1, ofVendor("8086")),
			wantCause: NoMembers, wantMessage: "no device is in the pool",
		},
		{
			name: "its only device is lost", before: activeHost(1),
			wantCause: NoMembers, wantMessage: "no device is in the pool: mlx5_0 (k0) is lost",
		},
		{
			name: "exclusive mode", host: rdma.Host{Devices: activeHost(1).Devices, Exclusive: true},
			wantCause: Exclusive, wantMessage: "rdma system set netns shared",
		},
		{
			name: "no slots", keys: `"rdmaHcaMax": 0`, host: activeHost(1), wantCause: NoSlots,
			wantMessage: "rdmaHcaMax is 0",
		},
		{
			name: "too many slots", keys: perDevice + `"rdmaHcaMax": 100000`, host: activeHost(3),
			wantCause: TooManySlots, wantMessage: "the largest rdmaHcaMax that fits is 61270",
		},
		{
			name: "no subnet manager", keys: needsActive, host: hostWith(inInit("mlx5_0")),
			wantCause: TooFewDevices, wantMessage: "mlx5_0 port 1 is INIT: check that a subnet manager is running",
		},
		{
			name: "the selectors match too few", keys: needsTwo, host: activeHost(1),
			wantCause: TooFewDevices, wantMessage: "working devices: 1, needed: 2: the plugin finds only 1",
		},
		{
			name: "a member has left", keys: needsTwo, before: activeHost(2),
			host:      hostWith(active("mlx5_0"), active("mlx5_1", ofVendor("8086"))),
			wantCause: TooFewDevices, wantMessage: "mlx5_1 has left the pool: vendors wants",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := settleWith(settle(input(t, c.keys, c.before)).Memory, input(t, c.keys, c.host)).Pools[0]
			expect(t, "the cause", p.MainProblem().Cause, c.wantCause)
			expectText(t, "the message", p.MainProblem().Message(), c.wantMessage)
			expect(t, "the healthy slots", slotsOf(p).healthy, nil)
		})
	}
}

func TestAllMeansEachDeviceThatShouldBeInThePool(t *testing.T) {
	besideActive := func(changes ...change) rdma.Host { return hostWith(active("mlx5_0"), active("mlx5_1", changes...)) }
	runTimelines(t, []timeline{
		{name: "a device that is gone", keys: needsAll, steps: []step{
			{second: 0, host: activeHost(2), want: bothHealthy},
			{second: 1, host: activeHost(1), want: bothUnhealthy},
			{second: 2, host: activeHost(2), want: bothHealthy},
		}},
		{name: "not a device that is there and no longer selected", keys: needsAll, steps: []step{
			{second: 0, host: activeHost(2), want: bothHealthy},
			{second: 1, host: besideActive(ofVendor("8086")), want: bothHealthy},
		}},
		{name: "a device that is not fully known, unless it is ruled out", keys: needsAll, steps: []step{
			{second: 0, host: besideActive(unidentified, ofVendor("")), want: bothUnhealthy},
			{second: 1, host: besideActive(unidentified, ofVendor("15b3")), want: bothUnhealthy},
			{second: 2, host: besideActive(unidentified, ofVendor("8086")), want: bothHealthy},
		}},
	})
}

func TestAPoolsProblemIncludesItsFirstTwoDeviceProblems(t *testing.T) {
	p := settledPool(t, "", hostWith(down("mlx5_0"), down("mlx5_1"), down("mlx5_2")))
	var included []string
	for _, problem := range p.DeviceProblems {
		if problem.InPoolProblem {
			included = append(included, problem.Device)
		}
	}
	expect(t, "the included devices", included, []string{"mlx5_0", "mlx5_1"})
	expect(t, "the causes", causesOf(p), []Cause{Down, Down, Down})
	expectText(t, "the message", p.MainProblem().Message(), "(and 1 more)")
}

func TestEachAPIHasItsOwnProblem(t *testing.T) {
	unwritten := map[string]string{"rdma/ib": "the disk is full"}
	for _, c := range []struct {
		name, keys                string
		noDRA                     string
		useCDI, noHookDir         bool
		unwritten                 map[string]string
		wantDevicePlugin, wantDRA Cause
	}{
		{name: "all is in place", keys: memlock, useCDI: true},
		{name: "the cluster has no DRA", noDRA: "its API is off", wantDRA: NoDRA},
		{name: "no --hook-dir, and no hook", noHookDir: true},
		{name: "no --hook-dir", keys: memlock, noHookDir: true, wantDevicePlugin: NoHookDir, wantDRA: NoHookDir},
		{name: "no spec", unwritten: unwritten, wantDRA: NoCDISpec},
		{
			name: "no spec, with CDI", unwritten: unwritten, useCDI: true, wantDevicePlugin: NoCDISpec,
			wantDRA: NoCDISpec,
		},
		{
			name: "no spec, with a hook", keys: memlock, unwritten: unwritten, wantDevicePlugin: NoCDISpec,
			wantDRA: NoCDISpec,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, forBothAPIs+c.keys, activeHost(1))
			in.APIs = map[config.API]string{config.DevicePlugin: "", config.DRA: c.noDRA}
			in.UseCDI, in.NoHookDir, in.Unwritten = c.useCDI, c.noHookDir, c.unwritten
			p := settle(in).Pools[0]
			expect(t, "the device plugin", p.Problem(config.DevicePlugin).Cause, c.wantDevicePlugin)
			expect(t, "DRA", p.Problem(config.DRA).Cause, c.wantDRA)
		})
	}
}

func TestTooFewAdaptersNameBothTheNodeAndTheConfig(t *testing.T) {
	otherBoard := func(d *rdma.Device) { d.BoardID = "other" }
	host := hostWith(active("mlx5_0"), active("mlx5_1", otherBoard), active("mlx5_2", otherBoard, ofVendor("8086")))
	p := settledPool(t, needsTwo+`"selectors": {"boardIDs": "board"}`, host)
	expect(t, "the message", p.OtherProblems[0].Message(), "rdma/ib needs 2 adapters, and the plugin finds only 1 "+
		`(mlx5_1: boardIDs wants "board", but it has other): if other nodes of this kind have more, this one lacks an adapter: `+
		"see lspci and dmesg. If not, correct the selectors or minActiveDevices")
}

func TestASlowDeviceIsNotCountedAsInactive(t *testing.T) {
	p := settledPool(t, `"health": {"minActiveDevices": "all", "minRateGbps": 400}`, hostWith(active("mlx5_0"), active("mlx5_1", onPCIe(4))))
	expectText(t, "the message", p.MainProblem().Message(), "working devices: 1, needed: 2: mlx5_1 port 1 is slow: it runs at 126 Gb/s, "+
		"and minRateGbps is 400 (mlx5_1 runs at PCIe x4 of x16, and carries 126 of 400 Gb/s): reseat the card")
}
