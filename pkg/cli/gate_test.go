package cli

import (
	"fmt"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestGateJudgesAnEditAsTheRunningPluginWould(t *testing.T) {
	t.Parallel()
	const config = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*", %s}]}`
	h := newHost(t, 1)
	h.SetState("mlx5_0", 1, fakehost.Init)
	flags := flagsFor(h, fmt.Sprintf(config, ""))
	awaitLog(t, startPlugin(t, flags...), "pool offers slots")

	tests := []struct {
		name        string
		addedKey    string
		wantFailure string
	}{
		{
			name:        "the end of a grace period counts",
			addedKey:    `"health": {"gracePeriodSeconds": 600}`,
			wantFailure: "rdma/ib would lose all of its healthy slots",
		},
		{
			name:        "the plugin's flags count",
			addedKey:    `"memlock": "64Gi"`,
			wantFailure: "would refuse this edit: rdma/ib has memlock or networks, which need --hook-dir",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			h.Write("/new.json", fmt.Sprintf(config, test.addedKey))
			output, err := runCommand(t, append(flags, "explain", "--diff", h.Path("/new.json"))...)
			if err == nil || !strings.Contains(output, test.wantFailure) {
				t.Errorf("want %q, and it ends with %v after printing: %s", test.wantFailure, err, output)
			}
		})
	}
}
