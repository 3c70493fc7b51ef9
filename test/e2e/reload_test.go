//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

func TestConfigAndLabelsApplyWithoutARestart(t *testing.T) {
	install(t, newHost(t, 2), "overlays/node-selector", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	identity := pluginIdentity(t)

	const config = `{"configList": [
		{"resourceName": "ib", "rdmaHcaMax": 7, "devices": ["ib0"], "nodeSelector": {"example.com/size": "small"}},
		{"resourceName": "ib", "rdmaHcaMax": 50, "devices": ["ib0", "ib1"]},
		{"resourceName": "typo", "rdmaHcaMax": 5, "devices": ["mlx5_0"]}]}`
	editConfig(t, config)
	awaitAllocatable(t, "rdma/ib", "50")
	// The slots that the edit has removed stay in the list for a second, as Unhealthy.
	awaitValue(t, "node/node", ".status.capacity.rdma/ib", "50")

	explanation := kubectl(t, "exec", "--namespace", "kube-system", daemonSet, "--", "k8s-rdma-shared-dp", "explain")
	t.Log("\n" + explanation)
	expectIn(t, strings.Join(strings.Fields(explanation), " "),
		"rdma/ib: 50 of 50 slots healthy", "rdma/typo: 0 of 0", "mlx5_0 is the RDMA device's name: use rdmaDevices")

	editConfig(t, strings.Replace(config, "50", "-60", 1))
	awaitLog(t, "keeping the last good config", 1)
	startPod(t, "after-broken-edit", "rdma/ib: 50")
	awaitAllocatable(t, "rdma/ib", "50")
	kubectl(t, "delete", "pod", "after-broken-edit")

	kubectl(t, "label", "node/node", "example.com/size=small")
	awaitAllocatable(t, "rdma/ib", "7")
	kubectl(t, "label", "node/node", "example.com/size-")
	awaitAllocatable(t, "rdma/ib", "50")

	expect(t, "the plugin's container", pluginIdentity(t), identity)
}
