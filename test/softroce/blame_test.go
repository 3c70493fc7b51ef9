//go:build e2e

package softroce

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
)

func TestTheConditionsFollowRealLinksAndAddresses(t *testing.T) {
	reset(t)
	k := &fakekubelet.Kubelet{HostRoot: "/"}
	k.Start()
	defer k.Stop()
	api := apiserver.Start(t, nil)
	shell(t, `modprobe -a rdma_rxe rdma_ucm; ip link set eth0 up; rdma link add rxe0 type rxe netdev eth0
		ip link add bond0 type bond mode active-backup; ip link set eth1 master bond0; ip link set bond0 up
		rdma link add rxe1 type rxe netdev bond0`)
	config := writeConfig(t, `{"setLinksUp": false, "configList": [
		{"resourceName": "bond", "rdmaHcaMax": 5, "devices": ["bond0"]},
		{"resourceName": "rail", "rdmaHcaMax": 5, "devices": ["eth0"], "health": {"gracePeriodSeconds": 1},
		 "networks": [{"hostSubnet": "192.0.2.0/24", "podSubnet": "10.20.0.0/16"}]}]}`)
	plugin := startPlugin(t, "--config-file", config, "--hook-dir", t.TempDir(), "--state-dir", t.TempDir(),
		"--report-to-node", "--node-name", apiserver.NodeName, "--kubeconfig", api.Kubeconfig)

	const readdress = "ip address flush eth0; ip address add dev eth0 "
	for _, step := range []struct{ script, healthy, configOK string }{
		{readdress + "192.0.2.7/24 valid_lft 3600 preferred_lft 3600", "True", "eth0 has 192.0.2.7/24 as a lease"},
		{readdress + "192.0.2.7/31", "True", "eth0 has 192.0.2.7/31, whose subnet is only a part"},
		{readdress + "192.0.2.7/24", "True", "True"},
		{readdress + "192.0.2.8/24", "True", "True"},
		// As systemd-networkd does, this takes the address off the dead link.
		{"ip link set eth0 down; ip address flush eth0", "False LinkDown: rxe0 port 1 is DOWN", "True"},
		{"ip link set eth0 up", "False AdapterWithheld: rxe0 is withheld, since it has lost its address in 192.0.2.0/24", "True"},
		{"SIGHUP", "True", "it has no IP address on eth0"},
	} {
		if step.script == "SIGHUP" {
			must(t, plugin.Signal(syscall.SIGHUP))
		} else {
			shell(t, step.script)
		}
		must(t, cluster.Eventually(func() error {
			healthy, configOK := api.Condition("RDMAHealthy"), api.Condition("RDMAConfigOK")
			if !strings.HasPrefix(healthy, step.healthy) || !strings.Contains(configOK, step.configOK) {
				return fmt.Errorf("after %s: RDMAHealthy is %q, and RDMAConfigOK is %q", step.script, healthy, configOK)
			}
			return nil
		}))
	}
	for _, falseAlarm := range []string{"has no RDMA device", "older pods"} {
		if plugin.Log.Count(falseAlarm) > 0 {
			t.Errorf("the log says %q", falseAlarm)
		}
	}
}
