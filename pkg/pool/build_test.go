package pool

import (
	"errors"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestARemovedPoolStaysWhileItsIDsLinger(t *testing.T) {
	noPools := inputOf(t, activeHost(1))
	s := build(nil, input(t, "", activeHost(1)), atSecond(0))
	for _, second := range []float64{1, 1.9} {
		s = build(s, noPools, atSecond(second))
		p := s.Pool("rdma/ib")
		expect(t, "the slots", slotsOf(p), bothUnhealthy)
		expect(t, "the expiry", s.Expires, atSecond(2))
		expect(t, "it is retired", p.Retired(), true)
		expect(t, "it is offered", p.Through(config.DevicePlugin), false)
		expect(t, "its CDI names", len(p.Definitions()), 0)
		expect(t, "its device is in a pool", s.IsInAPool(0), false)
	}
	expect(t, "the pools after a second", len(build(s, noPools, atSecond(2)).Pools), 0)
}

func TestAFailedFirstScanLeavesTheMemoryAlone(t *testing.T) {
	memory := settle(input(t, "", activeHost(1))).Memory
	unscanned := input(t, "", hostWith())
	unscanned.ScanError = errors.New("no sysfs")
	s := settleWith(memory, unscanned)
	expect(t, "the problem", s.Pools[0].MainProblem().Message(), "the host has not been scanned: no sysfs")

	// A device that was working gets a grace period.
	s = build(s, input(t, "", hostWith(down("mlx5_0"))), atSecond(1))
	expect(t, "the slots once the scan works", slotsOf(s.Pools[0]), bothHealthy)
}

func TestAnAbsentPoolIsRememberedUnlessItsEntryIsFaulty(t *testing.T) {
	served := input(t, "", activeHost(1))
	memory, ib := settle(served).Memory, served.Config.Pools[0]

	forOtherNodes := input(t, `"nodeSelector": {"a": "x"}`, activeHost(1))
	forOtherNodes.Labels = map[string]string{}
	expect(t, "a pool for other nodes is remembered", settleWith(memory, forOtherNodes).Memory.Served(ib), true)
	expect(t, "the remembered pools on a new node", len(settle(forOtherNodes).Memory.Pools), 0)

	faulty := inputOf(t, activeHost(1))
	faulty.Config.Skipped = []string{"rdma/ib"}
	s := settleWith(memory, faulty)
	expect(t, "why a faulty pool is absent", absentCauses(s), []Cause{FaultyEntry})
	expect(t, "a faulty pool is remembered", s.Memory.Served(ib), false)
}
