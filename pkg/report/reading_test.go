package report

import "testing"

func TestWhatAReaderAsksOfAReport(t *testing.T) {
	active, silent := Port{State: "ACTIVE"}, Port{State: "NOT_ANSWERING"}
	expectEqual(t, active.IsActive(), true)
	expectEqual(t, silent.IsActive(), false)
	expectEqual(t, Device{Ports: []Port{active}}.IsStuck(), false)
	expectEqual(t, Device{Ports: []Port{active, silent}}.IsStuck(), true)

	expectEqual(t, Pool{}.TakesPods(), false)
	expectEqual(t, Pool{ClaimableDevices: new(0)}.TakesPods(), false)
	expectEqual(t, Pool{ClaimableDevices: new(1)}.TakesPods(), true)
	expectEqual(t, Pool{HealthySlots: 1}.TakesPods(), true)

	down := Problem{Fact: "it is down", Fix: "plug it in"}
	expectEqual(t, down.Message(), "it is down: plug it in")
	expectEqual(t, down.IsAmong([]Problem{{Fact: "it is down"}}), true)
	expectEqual(t, down.IsAmong([]Problem{{Fact: "it is slow"}}), false)
}
