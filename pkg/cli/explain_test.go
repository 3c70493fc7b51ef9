package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// flagsFor writes a config to the host, and returns the flags that the daemon and explain share.
func flagsFor(h *fakehost.Host, config string) []string {
	h.Write("/config.json", config)
	return []string{"--host-root", h.Root, "--config-file", h.Path("/config.json"), "--state-dir", "/run/state"}
}

func TestExplainGivesTheRunningPluginsAnswer(t *testing.T) {
	t.Parallel()
	const config = `{"configList": [
		{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*", "health": {"minActiveDevices": "all"}}]}`
	h := newHost(t, 2)
	flags := flagsFor(h, config)
	plugin := startPlugin(t, flags...)
	awaitLog(t, plugin, "pool offers slots")
	h.Remove("mlx5_1")
	awaitLog(t, plugin, "is lost")
	h.Write("/config.json", strings.Replace(config, "Max", "Maxx", 1))

	expectOutput(t, append(flags, "explain"), "rdma/ib: 0 of 7 slots healthy", "is lost", "the config file is refused")

	// A file that is given as an argument does not fall back to the saved config.
	output, _ := runCommand(t, append(flags, "explain", h.Path("/config.json"))...)
	if !strings.Contains(output, "rdma/ib: not offered") {
		t.Errorf("the faulty pool is offered: %s", output)
	}
}

func TestExplainWaitsForGracePeriodsOnlyBesideARunningPlugin(t *testing.T) {
	t.Parallel()
	h := newHost(t, 1)
	flags := flagsFor(h, `{"configList": [
		{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*", "health": {"gracePeriodSeconds": 600}}]}`)
	plugin := startPlugin(t, flags...)
	awaitLog(t, plugin, "pool offers slots")
	h.SetState("mlx5_0", 1, fakehost.Init)

	expectOutput(t, append(flags, "explain"), "rdma/ib: 7 of 7 slots healthy")
	expectOutput(t, append(flags, "explain", "--state-dir", "/run/none"), "rdma/ib: 0 of 7 slots healthy")
}

func TestExplainCountsTheSlotsInUse(t *testing.T) {
	t.Parallel()
	h := newHost(t, 1)
	k := startKubelet(t, h)
	flags := flagsFor(h, `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*"}]}`)
	startPlugin(t, flags...)
	rig.Await(t, "healthy slots", func() bool { return len(k.State("rdma/ib").Healthy()) == 7 })
	_, err := k.Admit("job", "rdma/ib", 2)
	rig.Must(t, err)

	expectOutput(t, append(flags, "explain"), ", 2 in use")

	// Without kubelet's API there is only its checkpoint.
	k.Stop()
	expectOutput(t, append(flags, "explain"), ", at most 2 in use")

	// Someone may delete the checkpoint while pods hold slots, so its absence does not mean that none is in use.
	rig.Must(t, os.Remove(h.Path("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint")))
	expectOutput(t, append(flags, "explain"), "7 slots healthy (allDevices)")
}

func TestExplainAsksTheAPIServerOnlyForLabelsThatAreNotGiven(t *testing.T) {
	t.Parallel()
	api := apiserver.Start(t, map[string]string{"fabric": "ib"})
	flags := flagsFor(newHost(t, 1), `{"configList": [
		{"resourceName": "ib", "rdmaHcaMax": 7, "devices": "ib*", "nodeSelector": {"fabric": "ib"}}]}`)
	flags = append(flags, "explain", "--node-name", apiserver.NodeName, "--kubeconfig", api.Kubeconfig)

	expectOutput(t, flags, "rdma/ib: 7 of 7 slots healthy")
	expectOutput(t, append(flags, "--node-labels", "fabric=none"), "rdma/ib: not offered")
}
