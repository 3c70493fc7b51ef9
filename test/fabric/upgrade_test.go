//go:build e2e

package fabric

import "testing"

func TestPodsRestartAfterAnUpgradeAndAfterARollback(t *testing.T) {
	install(t, releasedChart)
	older := startPod(t, "older", nodeA, "")
	older.awaitRunning(t, 0)
	before := older.routing()
	expectIn(t, before, "192.168.20.0/24 dev rdmapod", "32000: from 10.20.1.")

	install(t, thisChart)
	newer := startPod(t, "newer", nodeB, throughExec+"--expect-devices=2 --")
	older.restart(t)
	if after := older.routing(); after != before {
		t.Errorf("after the upgrade, the older pod has:\n%s\nIt had:\n%s", after, before)
	}
	newer.awaitRunning(t, 0)
	expectData(t, withRDMACM, older, newer, 0)

	address := newer.ownGID(t, 0).address
	install(t, releasedChart)
	newer.restart(t)
	if after := newer.ownGID(t, 0).address; after != address {
		t.Errorf("after the rollback, the newer pod has %s. It had %s", after, address)
	}
	expectData(t, withRDMACM, newer, older, 0)
}
