//go:build e2e

package softroce

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

// pingPong takes its device and its GID index from NCCL's variables, and takes the server's address or nothing.
const pingPong = `hca=${NCCL_IB_HCA#=}; ibv_rc_pingpong -d ${hca%%:*} -g $NCCL_IB_GID_INDEX -n 20`

// startJob starts a pod with both rails from pools without the hook. So an init container
// copies the binary, and exec is the entry point. Its addresses end in n.
func startJob(t *testing.T, name string, n, expectedDevices int, script string) staticPod {
	t.Helper()
	p := staticPod{name: name}
	p.write(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  restartPolicy: Never
  initContainers:
    - name: copy
      image: %[2]s
      command: [sh, -c, 'cp /bin/%[3]s /rdma-tools/; until ip address | grep -q 10.9.1.; do sleep 1; done; sleep 2; : wait-%[1]s']
      volumeMounts: [{name: tools, mountPath: /rdma-tools}]
  containers:
    - name: main
      image: %[4]s
      command: [/rdma-tools/%[3]s, exec, --preset, "nccl,ucx", --expect-devices, "%[5]d", --]
      args: [sh, -c, 'echo job has $NCCL_IB_HCA at $NCCL_IB_GID_INDEX; %[6]s; echo status $?']
      resources: {limits: {rdma/rail0: 1, rdma/rail1: 1}}
      securityContext: {capabilities: {add: [IPC_LOCK]}}
      volumeMounts: [{name: tools, mountPath: /rdma-tools}, {name: usr, mountPath: /usr}, {name: providers, mountPath: /etc/libibverbs.d}]
  volumes: [{name: tools, emptyDir: {}}, {name: usr, hostPath: {path: /usr}}, {name: providers, hostPath: {path: /etc/libibverbs.d}}]
`, name, cluster.PluginImage, binary, cluster.BusyboxImage, expectedDevices, script))
	addInterfaces(t, name, n, "0 1")
	return p
}

// addInterfaces gives a pod an address that ends in n on each of the rails, as Multus would.
func addInterfaces(t *testing.T, name string, n int, rails string) {
	t.Helper()
	var pid string
	must(t, cluster.Eventually(func() (err error) {
		pid, err = cluster.Run("", "pgrep", "--oldest", "--full", "wait-"+name+"$")
		return err
	}))
	shell(t, fmt.Sprintf(`for rail in %[3]s; do
		ip link add net$rail link eth$rail netns %[1]s type ipvlan mode l2
		nsenter --target %[1]s --net sh -ec "echo 1 >/proc/sys/net/ipv6/conf/net$rail/disable_ipv6; ip link set net$rail up; ip address add 10.9.$rail.%[2]d/24 dev net$rail"
	done`, pid, n, rails))
}

func testJobsWithTwoRails(t *testing.T) {
	t.Helper()
	shell(t, "modprobe ipvlan")
	server := startJob(t, "job-server", 130, 2, pingPong)
	client := startJob(t, "job-client", 131, 2, strings.Replace(pingPong, "ibv_rc", "until ibv_rc", 1)+" 10.9.0.130; do sleep 1; done")
	short := startJob(t, "job-short", 132, 3, "true")

	index := regexp.MustCompile(`job has =rxe0:1,rxe1:1 at (\d+)`)
	indexes := map[string]bool{}
	for p, address := range map[*staticPod]string{&server: "10.9.0.130", &client: "10.9.0.131"} {
		output := p.output(t)
		expectIn(t, output, "set UCX_IB_GID_INDEX=", "GID ::ffff:"+address, "20 iters in", "status 0")
		if match := index.FindStringSubmatch(output); match != nil {
			indexes[match[1]] = true
		}
	}
	if len(indexes) != 2 {
		t.Errorf("two jobs have the GID indexes %v", indexes)
	}
	must(t, cluster.Succeeds("sh", "-c", "grep -q 'too few devices' /var/log/pods/default_job-short*/main/*"))
	output := cluster.PodLog("default", short.name+"-node")
	if expectIn(t, output, "FAIL working devices: 2, expected: 3"); strings.Contains(output, "job has") {
		t.Error("the job that lacks a rail has started")
	}
}

func testClaims(t *testing.T) {
	t.Helper()
	config := writeConfig(t, `{"configList": [{"resourceName": "claimed", "rdmaHcaMax": 2, "devices": ["eth0"], "allocationMode": "perDevice", "apis": ["dra"]}]}`)
	startProgram(t, "k8s-rdma-shared-dra", "--config-file", config, "--node-name", "node", "--kubeconfig", os.Getenv("KUBECONFIG"))
	manifests := shell(t, "k8s-rdma-shared-dra classes "+config)
	const rping = "rping -V -C 3 -a " + adapterIP + " -p 7777"
	scripts := map[string]string{"claim-server": rping + " -s", "claim-client": rpingClient(rping)}
	for name, script := range scripts {
		manifests += fmt.Sprintf(`
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %[1]s}, spec: {devices: {requests: [{name: nic, exactly: {deviceClassName: rdma-claimed}}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s-node}
spec:
  hostNetwork: true
  restartPolicy: Never
  resourceClaims: [{name: nic, resourceClaimName: %[1]s}]
  containers:
    - name: main
      image: %[2]s
      command: [sh, -c, 'echo claimed $RDMA_DEVICES_RDMA_CLAIMED; %[3]s; echo status $?']
      resources: {claims: [{name: nic}]}
      volumeMounts: [{name: usr, mountPath: /usr}, {name: providers, mountPath: /etc/libibverbs.d}]
  volumes: [{name: usr, hostPath: {path: /usr}}, {name: providers, hostPath: {path: /etc/libibverbs.d}}]`, name, cluster.BusyboxImage, script)
	}
	_, err := cluster.Run(manifests, "kubectl", "create", "--validate=false", "--filename", "-")
	must(t, err)
	expectIn(t, staticPod{name: "claim-server"}.output(t), "claimed rxe0", "status 0")
	expectIn(t, staticPod{name: "claim-client"}.output(t), "claimed rxe0", "ping data: rdma-ping-2", "status 0")
}
