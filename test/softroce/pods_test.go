//go:build e2e

package softroce

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

const adapterIP = "10.9.0.1"

// A staticPod runs a script in the plugin's image, with the guest's /usr for rping.
type staticPod struct {
	name, script string
	slots        int
	hostNetwork  bool
	capabilities string
	// want are parts of its output, which ends in its exit status.
	want []string
}

func (p staticPod) start(t *testing.T) {
	t.Helper()
	p.write(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  hostNetwork: %t
  restartPolicy: Never
  containers:
    - name: main
      image: %s
      command: [sh, -c, '%s; echo status $?; exec sleep 9999']
      resources: {limits: {rdma/roce: %d}}
      securityContext: {capabilities: {add: [%s]}}
      volumeMounts: [{name: usr, mountPath: /usr}, {name: providers, mountPath: /etc/libibverbs.d}]
  volumes: [{name: usr, hostPath: {path: /usr}}, {name: providers, hostPath: {path: /etc/libibverbs.d}}]
`, p.name, p.hostNetwork, cluster.PluginImage, p.script, p.slots, p.capabilities))
}

func (p staticPod) write(t *testing.T, manifest string) {
	t.Helper()
	must(t, os.WriteFile(cluster.StaticPods+"/.draft", []byte(manifest), 0o644))
	must(t, os.Rename(cluster.StaticPods+"/.draft", cluster.StaticPods+"/"+p.name+".yaml"))
}

func (p staticPod) output(t *testing.T) (output string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		if output = cluster.PodLog("default", p.name+"-node"); !strings.Contains(output, "status ") {
			return fmt.Errorf("the pod has not finished: %s", output)
		}
		return nil
	}))
	return output
}

// rpingClient tries until the client has printed its last ping. rping's threads can
// hang as it exits, after all data has moved, so its own exit status is no guide.
func rpingClient(rping string) string {
	const output = "/dev/shm/rping"
	return fmt.Sprintf("until timeout 60 %s -c -v >%s; cat %[2]s; grep -q rdma-ping-2 %[2]s; do sleep 1; done", rping, output)
}

func expectIn(t *testing.T, output string, parts ...string) {
	t.Helper()
	t.Log("\n" + output)
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("the output lacks %q", part)
		}
	}
}

func TestPodsOnARealKubelet(t *testing.T) {
	useWireModule(t)
	shell(t, `ip address add `+adapterIP+`/24 dev eth0; ip link set eth0 up
		ip address add 10.9.1.1/24 dev eth1; ip link set eth1 up; rdma link add rxe0 type rxe netdev eth0; rdma link add rxe1 type rxe netdev eth1
		chmod 666 /dev/infiniband/*; mkdir -p /var/lib/kubelet/plugins_registry`)
	node, err := cluster.StartNode()
	must(t, err)
	node.KubeletConfig, node.PodCgroups = cluster.Standalone, true
	must(t, node.StartKubelet())
	startPlugin(t, "--http-address", "127.0.0.1:9845", "--config-file", writeConfig(t, `{"configList": [
		{"resourceName": "rail0", "rdmaHcaMax": 9, "devices": ["eth0"], "envPresets": ["nccl"]},
		{"resourceName": "rail1", "rdmaHcaMax": 9, "devices": ["eth1"], "envPresets": ["nccl"]},
		{"resourceName": "roce", "rdmaHcaMax": 9, "devices": ["eth0"]}]}`))
	// kubelet's checkpoint would not tell: if several lists come at once, an older state can be written last.
	must(t, cluster.Eventually(func() error {
		log, err := os.ReadFile("/var/log/kubelet.log")
		if err == nil && strings.Count(string(log), "totalCount=9 healthyCount=9") < 3 {
			err = errors.New("kubelet does not have the slots of all three pools")
		}
		return err
	}))

	const check, rping = binary + " check", "rping -V -C 3 -a " + adapterIP
	pods := []staticPod{
		{"rping-server", rping + " -s", 1, true, "", []string{"status 0"}},
		{"rping-client", rpingClient(rping), 1, true, "", []string{"ping data: rdma-ping-2", "status 0"}},
		{"check-good", check, 1, true, "IPC_LOCK", []string{adapterIP + " on eth0", "status 0"}},
		{"check-no-device", check, 0, true, "IPC_LOCK", []string{"FAIL no RDMA device opens", "status 1"}},
		{"check-no-gid", check, 1, false, "IPC_LOCK", []string{"but has no GID of this pod", adapterIP + " on eth0", "ok locked memory", "status 0"}},
		{"check-low-limit", "ulimit -l 64; " + check, 1, true, "", []string{"FAIL locked memory is limited to 64 KiB", "ok rxe0 port 1", "status 1"}},
	}
	staticPod{"rping-user", rping + " -s -p 7000", 1, true, "", nil}.start(t) // it waits for a client, with the device open
	for _, p := range pods {
		p.start(t)
	}
	for _, p := range pods {
		t.Run(p.name, func(t *testing.T) { expectIn(t, p.output(t), p.want...) })
	}

	t.Run("metrics tell a pod that runs rping from one that only holds a slot", func(t *testing.T) {
		const handles = `rdma_device_plugin_pod_open_handles{device="rxe0",namespace="default",pod="%s-node"} %d`
		must(t, cluster.Eventually(func() error {
			text, err := cluster.Run("", "busybox", "wget", "-qO-", "http://127.0.0.1:9845/metrics")
			if err == nil && (!strings.Contains(text, fmt.Sprintf(handles, "rping-user", 1)) || !strings.Contains(text, fmt.Sprintf(handles, "check-good", 0))) {
				err = errors.New(text)
			}
			return err
		}))
	})

	t.Run("check finds the GID of a macvlan", func(t *testing.T) {
		expectIn(t, shell(t, `ip netns add job; ip link add net1 link eth0 netns job type macvlan
			ip -n job address add 10.9.0.2/24 dev net1; ip -n job link set net1 up
			until ip netns exec job `+check+` | grep -q 10.9.0.2; do sleep 1; done; ip netns exec job `+check), "10.9.0.2 on net1, RoCE v2")
		shell(t, "ip -n job link delete net1") // an interface cannot have a macvlan and the jobs' ipvlans at once
	})

	t.Run("jobs get both rails and their own GID index through exec", testJobsWithTwoRails)

	t.Run("real libraries move data through exec", func(t *testing.T) { testRealLibraries(t, node) })

	// An API server and a scheduler are slow under emulation, so they come last.
	shell(t, "rm "+cluster.StaticPods+"/*.yaml")
	must(t, node.StopKubelet())
	node.KubeletConfig = strings.Replace(node.KubeletConfig, "enableServer: false", "enableServer: true", 1) // for exec
	must(t, node.StartSmallControlPlane())
	t.Run("two pods exchange data through one claimed device", testClaims)
	t.Run("one line is enough for a restricted pod", testOneLine)
}
