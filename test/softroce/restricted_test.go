//go:build e2e

package softroce

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

// A restricted pod has nothing but one line for RDMA. Its image's libraries come through claims of volumes, since it may have no hostPath.
type restricted struct{ name, resources, script string }

func create(t *testing.T, manifests string) {
	t.Helper()
	_, err := cluster.Run(manifests, "kubectl", "create", "--namespace", "strict", "--validate=false", "--filename", "-")
	must(t, err)
}

func (p restricted) manifest(t *testing.T) string {
	t.Helper()
	var claims string
	if strings.HasPrefix(p.resources, "claims") {
		claims = "resourceClaims: [{name: nic, resourceClaimName: nic}]"
	}
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  %s
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: %s
      command: [sh, -c, 'cd %[4]s; %[5]s; echo status $?; until rm %[1]s.stop 2>/dev/null; do sleep 5; done']
      env: [{name: PATH, value: "/rdma-tools:%[6]s/bin:/bin"}]
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources: {%[7]s}
      volumeMounts: [{name: usr, mountPath: /usr}, {name: jobs, mountPath: %[6]q}, {name: tools, mountPath: /rdma-tools}, {name: shared, mountPath: %[4]s}]
  volumes:
    - {name: usr, persistentVolumeClaim: {claimName: usr}}
    - {name: jobs, persistentVolumeClaim: {claimName: jobs}}
    - {name: tools, persistentVolumeClaim: {claimName: tools}}
    - {name: shared, persistentVolumeClaim: {claimName: shared}}`, p.name, claims, cluster.BusyboxImage, meeting, p.script, shell(t, "cat /in/jobs"), p.resources)
}

// meeting is a folder that all restricted pods have.
const meeting = "/run/meeting"

// output waits for the end of that many runs.
func (p restricted) output(t *testing.T, runs int) (output string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		if output = cluster.PodLog("strict", p.name); strings.Count(output, "status ") < runs {
			return fmt.Errorf("%s has not finished: %s", p.name, output)
		}
		return nil
	}))
	return output
}

// address returns the one that the pod had at its first run.
func (p restricted) address(t *testing.T) string {
	t.Helper()
	_, rest, _ := strings.Cut(p.output(t, 1), "own ")
	address, _, _ := strings.Cut(rest, "\n")
	return address
}

// addVolumes binds them by hand, since there are no controllers.
func addVolumes(t *testing.T) {
	t.Helper()
	manifests := "{apiVersion: v1, kind: Namespace, metadata: {name: strict, labels: {pod-security.kubernetes.io/enforce: restricted}}}"
	for name, path := range map[string]string{"usr": "/usr", "jobs": "/jobs", "tools": "/in/bin", "shared": meeting} {
		manifests += fmt.Sprintf(`
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1}, hostPath: {path: %[2]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s, annotations: {pv.kubernetes.io/bind-completed: "yes"}},
  spec: {accessModes: [ReadWriteMany], volumeName: %[1]s, resources: {requests: {storage: 1}}}}`, name, path)
	}
	create(t, manifests)
	shell(t, `mkdir -m 777 `+meeting+`; kubectl -n strict get pvc --output 'jsonpath={range .items[*]}{.metadata.name} {.metadata.uid}{"\n"}{end}' | while read name uid; do
		kubectl patch pv $name --patch "spec: {claimRef: {namespace: strict, name: $name, uid: $uid}}"
		kubectl -n strict patch pvc $name --subresource status --patch 'status: {phase: Bound}'; done`)
}

// testOneLine has two adapters on one wire. The second stands for another node.
func testOneLine(t *testing.T) {
	t.Helper()
	shell(t, `ip link add name left index 70 up type veth peer name right; ip link set right up
		ip address add 10.9.3.1/24 dev left; ip address add 10.9.3.2/24 dev right
		rdma link add rxe2 type rxe netdev left; rdma link add rxe3 type rxe netdev right; chmod 666 /dev/infiniband/*`)
	addVolumes(t)
	const keys = `"memlock": "1Gi", "networks": [{"hostSubnet": "10.9.3.0/24", "podSubnet": "10.23.0.0/16"}]`
	config := writeConfig(t, `{"configList": [
		{"resourceName": "left", "rdmaHcaMax": 20, "devices": ["left"], `+keys+`},
		{"resourceName": "right", "rdmaHcaMax": 20, "devices": ["right"], "apis": ["dra"], `+keys+`},
		{"resourceName": "bare", "rdmaHcaMax": 20, "devices": ["left"]}]}`)
	flags := []string{"--config-file", config, "--node-name", "node", "--kubeconfig", os.Getenv("KUBECONFIG"), "--hook-dir", "/var/lib/hook"}
	plugin := startProgram(t, "k8s-rdma-shared-dra", flags...)

	const (
		own = "echo own $(ip -o -4 address | grep -o 10.23.[.0-9]* | head -n 1); "
		job = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET %s exec --preset nccl -- %s"
	)
	receiver := restricted{"receiver", "limits: {rdma/left: 1, memory: 512Mi}", own + "[ -e done ] || " + fmt.Sprintf(job, grant.ProgramPath, "nccl-send receive address 256")}
	sender := restricted{"sender", "claims: [{name: nic}]", own + fmt.Sprintf(job, grant.ProgramPath, "nccl-send send address 256")}
	bare := restricted{"bare", "limits: {rdma/bare: 1, memory: 512Mi}", fmt.Sprintf(job, binary, `sh -c "nccl-send receive other 256 & nccl-send send other 256"`)}
	create(t, shell(t, "k8s-rdma-shared-dra classes "+config)+`
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: nic}, spec: {devices: {requests: [{name: nic, exactly: {deviceClassName: rdma-right}}]}}}`+
		receiver.manifest(t)+sender.manifest(t)+bare.manifest(t))

	t.Run("a slot and a claim register 256 MiB, and move data between two adapters on their own GIDs", func(t *testing.T) {
		for p, block := range map[restricted]string{receiver: "10.23.1.", sender: "10.23.2."} {
			output := p.output(t, 1)
			address := p.address(t)
			index := regexp.MustCompile(`GID index (\d+): ` + regexp.QuoteMeta(address) + ` on rdmapod`).FindStringSubmatch(strings.Join(strings.Fields(output), " "))
			if expectIn(t, output, "own "+block, "registered 256 MiB", "moved 262144 bytes", "status 0"); index == nil {
				t.Fatalf("%s has no GID", address)
			}
			if expectIn(t, output, "set NCCL_IB_GID_INDEX="+index[1]+" "); p == sender { // only there does NCCL log it
				expectIn(t, output, "GID "+index[1]+" (")
			}
		}
	})
	t.Run("kubectl rdma check runs the program that the hook has mounted", func(t *testing.T) {
		expectIn(t, shell(t, "kubectl-rdma check --namespace strict --timeout 3m receiver"), "ok in main: rxe2 port 1 is ACTIVE", receiver.address(t))
	})
	t.Run("the same pod fails without the keys", func(t *testing.T) {
		expectIn(t, bare.output(t, 1), "has no GID of this pod", "Cannot allocate memory", "status 1")
	})
	t.Run("a command that is run in the pod has the limit, and one in another pod has not", func(t *testing.T) {
		expectIn(t, shell(t, `for pod in sender bare; do
			id=$(ctr -n k8s.io containers list -q "labels.\"io.kubernetes.pod.name\"==$pod,labels.\"io.cri-containerd.kind\"==container")
			echo $pod $(ctr -n k8s.io tasks exec --exec-id probe $id sh -c 'ulimit -l'); done`), "sender 1048576 bare 8192")
	})
	t.Run("a container restarts during an upgrade that removes the keys, and keeps its address", func(t *testing.T) {
		must(t, plugin.Stop(syscall.SIGTERM))
		shell(t, `sed -i 's|, "memlock.*}]}|}|' `+config+`; touch `+meeting+`/done `+meeting+`/receiver.stop`)
		startPlugin(t, flags...)
		if output := receiver.output(t, 2); strings.Count(output, "own "+receiver.address(t)+"\n") != 2 {
			t.Error(output)
		}
	})
}
