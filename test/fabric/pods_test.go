//go:build e2e

package fabric

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// The charts. Each installs the image of its own release.
var (
	thisChart     = []string{"../../deployment/helm/k8s-rdma-shared-dp", "--set", "image.tag=dev"}
	releasedChart = []string{work + "/in/released/deployment/helm/k8s-rdma-shared-dp", "--set", "image.tag=released"}
)

// values has no liveness or readiness probe, since each run of one takes seconds under emulation.
const values = `
reportToNode: true
metrics: {podResources: true}
probes: {liveness: {enabled: false}, readiness: {enabled: false}, startup: {timeoutSeconds: 30}}
config:
  configList:
    - resourceName: roce
      rdmaHcaMax: 8
      devices: [rail0, rail1]
      memlock: 1Gi
      networks: `

// A fabric is one way to address the two rails.
type fabric struct {
	// networks is that key of the pool. inTask is a part of the hook's argument for each of its interfaces.
	networks, inTask string
	// hasOneNetwork tells that one entry of networks serves both rails.
	hasOneNetwork bool
	// addressOn returns a regular expression for the address of a pod on one rail of a node.
	addressOn func(n node, rail int) string
}

// l2Fabric is the one with which the nodes boot.
var l2Fabric = fabric{
	networks:  "[{hostSubnet: 192.168.20.0/24, podSubnet: 10.20.0.0/16}, {hostSubnet: 192.168.21.0/24, podSubnet: 10.21.0.0/16}]",
	inTask:    "10.2", // the earlier release has no CDI name there
	addressOn: func(n node, rail int) string { return fmt.Sprintf(`10\.2%d\.%d\.\d+`, rail, n.number) },
}

// install upgrades or rolls back to a chart, and returns once only its pods run, and all nodes offer the pool on both rails.
func (f fabric) install(t *testing.T, chart []string) {
	t.Helper()
	run(t, values+f.networks, "helm", append([]string{"upgrade", "--install", "--namespace", "kube-system", "--values", "-", "plugin"}, chart...)...)
	image := "localhost/k8s-rdma-shared-dp:" + strings.TrimPrefix(chart[2], "image.tag=")
	awaitPlugins(t, image)
	// A change to a pod makes kubelet update its ConfigMap at once.
	run(t, "", "kubectl", "annotate", "--namespace", "kube-system", "--all", "--overwrite", "pods", "test="+t.Name())
	for _, n := range nodes {
		rig.Must(t, cluster.Eventually(func() error {
			_, err := n.run(fmt.Sprintf(`[ $(cat /run/cdi/*.json | grep -F 'rail\":' | grep -F %q | grep -vc 'parent\":\"\"') -ge 2 ]`, f.inTask))
			return err
		}))
	}
	awaitSlots(t, "rdma/roce", "8")
}

// uninstall removes a release of the chart, if there is one, and returns once its pods are gone.
func uninstall(t *testing.T, release string) {
	t.Helper()
	run(t, "", "helm", "uninstall", "--namespace", "kube-system", "--ignore-not-found", release)
	await(t, "<>", "get", "pods", "--namespace", "kube-system", "--output", "jsonpath=<{.items[*].metadata.name}>")
}

// onEachNode repeats a value as kubectl lists it.
func onEachNode(value string) string {
	return strings.Join(slices.Repeat([]string{value}, len(nodes)), " ")
}

// awaitPlugins returns once each node has one pod of the plugin, which is ready and has this image.
func awaitPlugins(t *testing.T, image string) {
	t.Helper()
	await(t, "<"+onEachNode(image)+" "+onEachNode("true")+">", "get", "pods", "--namespace", "kube-system",
		"--output", "jsonpath=<{.items[*].spec.containers[0].image} {.items[*].status.containerStatuses[0].ready}>")
}

func awaitSlots(t *testing.T, resource, slots string) {
	t.Helper()
	await(t, onEachNode(slots), "get", "nodes", "--output", "jsonpath={.items[*].status.allocatable."+resource+"}")
}

// volumes give a pod the libraries that a job has in its image. A restricted pod may have no hostPath, so each is a claim.
var volumes = map[string]string{"usr": "/usr", "jobs": "/jobs", "tests": "/in/bin", "meeting": meeting}

func addVolumes() error {
	manifests := ""
	for name, path := range volumes {
		manifests += fmt.Sprintf(`
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1}, hostPath: {path: %[2]s}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteMany], volumeName: %[1]s, resources: {requests: {storage: 1}}}}`,
			name, path)
	}
	_, err := cluster.Run(manifests, "sh", "-ec", "kubectl create --filename -; kubectl label namespace default pod-security.kubernetes.io/enforce=restricted")
	return err
}

// A pod is restricted, has no init container, and has one line for RDMA.
type pod struct {
	name   string
	node   node
	fabric fabric
	// prefix comes before its command. It is empty for a pod that the earlier release admits, which has no program.
	prefix string
}

// throughExec starts a command with the program that the plugin mounts.
const throughExec = grant.ProgramPath + " exec "

// startPod starts one whose command runs until [pod.restart]. The pod goes when the test ends.
func (f fabric) startPod(t *testing.T, name string, n node, prefix string) pod {
	t.Helper()
	jobs := run(t, "", "cat", work+"/in/jobs") // they work only at this path
	command := append(strings.Fields(prefix), "sh", "-c", "'until rm "+name+".stop 2>/dev/null; do sleep 3; done'")
	run(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  nodeSelector: {kubernetes.io/hostname: %[2]s}
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: %[3]s
      command: [%[4]s]
      workingDir: %[5]s
      env: [{name: PATH, value: "/tests:%[6]s/bin:/bin:/usr/bin:/usr/sbin"}, {name: HOME, value: /dev/shm}, {name: TMPDIR, value: /dev/shm}]
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources: {limits: {rdma/roce: 1}}
      volumeMounts: [{name: usr, mountPath: /usr}, {name: jobs, mountPath: %[6]q}, {name: tests, mountPath: /tests}, {name: meeting, mountPath: %[5]s}]
  volumes:
    - {name: usr, persistentVolumeClaim: {claimName: usr}}
    - {name: jobs, persistentVolumeClaim: {claimName: jobs}}
    - {name: tests, persistentVolumeClaim: {claimName: tests}}
    - {name: meeting, persistentVolumeClaim: {claimName: meeting}}
`, name, n.name, cluster.BusyboxImage, strings.Join(command, ", "), meeting, jobs), "kubectl", "create", "--filename", "-")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(run(t, "", "sh", "-c", "kubectl describe pod "+name+" | sed -n '/^Events/,$p'; kubectl logs "+name+" || true"))
		}
		run(t, "", "kubectl", "delete", "pod", name)
	})
	return pod{name: name, node: n, fabric: f, prefix: prefix}
}

func (p pod) field(t *testing.T, path string) string {
	t.Helper()
	return run(t, "", "kubectl", "get", "pod", p.name, "--output", "jsonpath={"+path+"}")
}

// awaitRunning waits until the container runs after that many restarts.
func (p pod) awaitRunning(t *testing.T, restarts int) {
	t.Helper()
	await(t, fmt.Sprintf("<%d true>", restarts), "get", "pod", p.name,
		"--output", "jsonpath=<{.status.containerStatuses[0].restartCount} {.status.containerStatuses[0].ready}>")
}

// restart ends the container, and waits until kubelet has started it again.
func (p pod) restart(t *testing.T) {
	t.Helper()
	restarts, err := strconv.Atoi(p.field(t, ".status.containerStatuses[0].restartCount"))
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(meeting+"/"+p.name+".stop", nil, 0o666))
	p.awaitRunning(t, restarts+1)
}

// start begins a script in the pod. Its result waits for the output, which ends in the script's status.
func (p pod) start(script string) (output func() string) {
	result := make(chan string, 1)
	go func() {
		text, err := cluster.Run("", "kubectl", "exec", p.name, "--", "sh", "-c", "exec 2>&1; "+script+"\necho status $?")
		if err != nil {
			text = err.Error()
		}
		result <- text
	}()
	return func() string { return <-result }
}

func (p pod) shell(script string) string { return p.start(script)() }

// routing returns the pod's addresses, rules and routes in one family, which is "-4" or "-6".
func (p pod) routing(family string) string {
	return p.shell(fmt.Sprintf("/usr/bin/ip %[1]s -brief address; /usr/bin/ip %[1]s rule; /usr/bin/ip %[1]s route show table all", family))
}

// A gid is an entry of the GID table of a node's adapter.
type gid struct{ address, index string }

// ownGID returns the GID of the pod's address on the rail 0 or 1. That address must be one that the fabric gives on the pod's node.
func (p pod) ownGID(t *testing.T, rail int) gid {
	t.Helper()
	addresses := p.shell("ip -o address")
	address := regexp.MustCompile(p.fabric.addressOn(p.node, rail)).FindString(addresses)
	table := p.node.shell(t, fmt.Sprint("ibv_devinfo -v -d rxe", rail))
	entry := regexp.MustCompile(`GID\[ *(\d+)\]:\s*(?:::ffff:)?` + regexp.QuoteMeta(address) + `, RoCE v2`).FindStringSubmatch(table)
	if address == "" || entry == nil {
		t.Fatalf("%s has no GID on the rail %d:\n%s\n%s", p.name, rail, addresses, table)
	}
	return gid{address: address, index: entry[1]}
}
