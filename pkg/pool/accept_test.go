package pool

import (
	"testing"
	"time"
)

func TestAnAcceptedPCIeLinkCountsAgainIfItGetsWorse(t *testing.T) {
	n := newNode(t, "").settle(activeHost(1, onPCIe(8))).sighup().expect("after SIGHUP", nobody)
	expect(t, "explain still has it", n.pool().DeviceProblems[0].Message(),
		"mlx5_0 runs at PCIe x8 of x16, and carries 252 of 400 Gb/s: that was accepted with SIGHUP")
	n.settle(activeHost(1)).settle(activeHost(1, onPCIe(8))).expect("after a scan that could not read the link", nobody)
	n.settle(activeHost(1, onPCIe(4))).expect("with fewer lanes", ofNode(NarrowPCIe))
}

func TestSIGHUPAcceptsPastFlapsAndKeepsTheirCount(t *testing.T) {
	n := newNode(t, `"health": {"maxFlaps": 1}`).settle(activeHost(1))
	for range 2 {
		n.scan(hostWith(down("mlx5_0"))).wait(time.Second).scan(activeHost(1))
	}
	n.expect("after two flaps", ofNode(Flapping))
	n.sighup().expect("after SIGHUP", nobody)
	expect(t, "the slots", slotsOf(n.pool()), bothHealthy)
	expect(t, "the count", n.last.Flaps(active("mlx5_0"), 1), 2)
}
