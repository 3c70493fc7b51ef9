//go:build e2e

package fabric

import "testing"

func TestPodsRestartAfterAnUpgradeAndAfterARollback(t *testing.T) {
	l2Fabric.install(t, releasedChart)
	older := l2Fabric.startPod(t, "older", nodeA, "")
	older.awaitRunning(t, 0)
	before := older.routing("-4")
	expectIn(t, before, "192.168.20.0/24 dev rdmapod", "32000: from 10.20.1.")

	l2Fabric.install(t, thisChart)
	newer := l2Fabric.startPod(t, "newer", nodeB, throughExec+"--expect-devices=2 --")
	older.restart(t)
	if after := older.routing("-4"); after != before {
		t.Errorf("after the upgrade, the older pod has:\n%s\nIt had:\n%s", after, before)
	}
	newer.awaitRunning(t, 0)
	expectData(t, withRDMACM, older.on(0), newer.on(0))

	address := newer.ownGID(t, 0).address
	l2Fabric.install(t, releasedChart)
	newer.restart(t)
	if after := newer.ownGID(t, 0).address; after != address {
		t.Errorf("after the rollback, the newer pod has %s. It had %s", after, address)
	}
	expectData(t, withRDMACM, newer.on(0), older.on(0))
}
