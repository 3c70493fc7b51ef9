//go:build e2e

package softroce

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// shared is a folder that all workers have, at the same path.
const shared = "/run/workers"

// A worker is a pod with the real libraries. It runs the scripts that the test leaves for it, with its own environment.
type worker struct{ name string }

// startWorker takes its limits. It is as unprivileged as a pod is by default, but for IPC_LOCK.
// Its pools have no hook, so a volume puts the plugin and the tests' programs where the examples look for the plugin.
func startWorker(t *testing.T, name, limits string, hostNetwork bool) worker {
	t.Helper()
	prefix := shell(t, "cat /in/jobs")
	staticPod{name: name}.write(t, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  hostNetwork: %[2]t
  containers:
    - name: main
      image: %[3]s
      command: [sh, -c, 'cd %[4]s; cp passwd /etc/; mkdir -p /var/empty; while :; do sh <%[1]s.in >%[1]s.out 2>&1; done; : wait-%[1]s']
      env: [{name: PATH, value: "/run/rdma:%[5]s/bin:/bin"}, {name: HOME, value: %[4]s}]
      resources: {limits: {%[6]s}}
      securityContext: {capabilities: {add: [IPC_LOCK]}}
      volumeMounts:
        - {name: usr, mountPath: /usr}
        - {name: jobs, mountPath: %[5]q}
        - {name: tools, mountPath: /run/rdma}
        - {name: shared, mountPath: %[4]s}
  volumes:
    - {name: usr, hostPath: {path: /usr}}
    - {name: jobs, hostPath: {path: /jobs}}
    - {name: tools, hostPath: {path: /in/bin}}
    - {name: shared, hostPath: {path: %[4]s}}
`, name, hostNetwork, cluster.BusyboxImage, shared, prefix, limits))
	return worker{name}
}

// start begins a script, and its result waits for the output.
func (w worker) start(t *testing.T, script string) (output func() string) {
	t.Helper()
	const end = "\nstatus "
	path := shared + "/" + w.name
	shell(t, "rm -f "+path+".out")
	_, err := cluster.Run(script+"\nprintf '"+end+"%d' $?", "sh", "-c", "cat >"+path+".in")
	must(t, err)
	return func() string {
		t.Helper()
		var text []byte
		must(t, rig.Poll(2*cluster.Patience, time.Second, func() error {
			if text, _ = os.ReadFile(path + ".out"); !bytes.Contains(text, []byte(end)) {
				return fmt.Errorf("%s has not finished: %s", w.name, text)
			}
			return nil
		}))
		return string(text)
	}
}

// Both workers have two rails, and an interface only on the first.
func testRealLibraries(t *testing.T, node *cluster.Node) {
	t.Helper()
	prefix := shell(t, "cat /in/jobs")
	shell(t, `mkdir -p `+shared+`/.ssh; cd `+shared+`; mkfifo a.in b.in launcher.in
		printf '%s\n' root:*:0:0::$PWD:/bin/sh sshd:*:99:99::/var/empty:/bin/false >passwd
		printf '%s\n' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' 'LogLevel error' 'KexAlgorithms curve25519-sha256' >.ssh/config`)
	const rails = "rdma/rail0: 1, rdma/rail1: 1"
	a, b, launcher := startWorker(t, "a", rails, false), startWorker(t, "b", rails, false), startWorker(t, "launcher", "", true)
	addInterfaces(t, "a", 140, "0")
	addInterfaces(t, "b", 141, "0")
	expectIn(t, launcher.start(t, "ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519 && cp .ssh/id_ed25519.pub .ssh/authorized_keys")(), "status 0")
	must(t, node.PauseKubelet(true)) // it would take the emulated CPUs from the jobs
	defer func() { must(t, node.PauseKubelet(false)) }()

	indexOf := func(address string) string {
		host, err := inventory.Scan("/", nil)
		must(t, err)
		for _, g := range inventory.GIDs(host.Devices[0], "/", 1) {
			if g.Address.String() == address && g.Type == "RoCE v2" {
				return strconv.Itoa(g.Index)
			}
		}
		t.Fatal("rxe0 has no GID for", address)
		return ""
	}
	indexA, indexB := indexOf("10.9.0.140"), indexOf("10.9.0.141")
	ipOf := func(w worker) string {
		return regexp.MustCompile(`10\.98\.\d+\.\d+`).FindString(w.start(t, "ip -4 address show eth0")())
	}
	ipA, ipB := ipOf(a), ipOf(b)
	// UCX says which GID it takes only in its debug log, which is long.
	const ucxLog = "UCX_LOG_LEVEL=debug UCX_LOG_FILE=" + shared + "/%h.ucx"
	expectRDMAInUCXLog := func(t *testing.T) {
		t.Helper()
		facts := shell(t, "cd "+shared+"; grep -h 'inter-node.*tag(\\|sgid_index' b-node.ucx | cut -d']' -f3- | sort -u; rm *.ucx")
		expectIn(t, facts, "tag(rc_verbs/rxe0:1)", "dgid=::ffff:10.9.0.140", "sgid_index="+indexB+" ")
	}

	t.Run("NCCL gets no rail without a GID, and keeps a sound list of the job's", func(t *testing.T) {
		const job = "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,NET NCCL_SOCKET_IFNAME=eth0 " + binary + " exec --preset nccl -- nccl-send "
		receiver, sender := a.start(t, "NCCL_IB_HCA=^rxe1 "+job+"receive address"), b.start(t, job+"send address")
		expectIn(t, sender(), "rxe1 port 1 is ACTIVE", "has no GID of this pod", "the transport IB has 1 adapters", "[0]rxe0:1/RoCE", "GID "+indexB+" (", "moved 262144 bytes", "status 0")
		expectIn(t, receiver(), "NCCL_IB_HCA set to ^rxe1", "set NCCL_IB_GID_INDEX="+indexA, "moved 262144 bytes", "status 0")
	})

	t.Run("UCX gets the job's list without the rail that has no GID", func(t *testing.T) {
		const job = ucxLog + " UCX_NET_DEVICES=rxe0:1,rxe1:1 " + binary + " exec --preset nixl -- ucx_perftest "
		server := a.start(t, job)
		client := b.start(t, "until "+job+ipA+" -t tag_bw -s 65536 -n 10 -w 1 -f; do sleep 2; done")()
		expectIn(t, client, "is narrowed", "set UCX_NET_DEVICES=rxe0:1,lo", "status 0")
		expectIn(t, server(), "status 0")
		expectRDMAInUCXLog(t)
	})

	t.Run("Open MPI starts its ranks through sshd, as in the example", func(t *testing.T) {
		for _, w := range []worker{a, b} {
			expectIn(t, w.start(t, prefix+"/bin/sshd -h $HOME/.ssh/id_ed25519 -o StrictModes=no -o LoginGraceTime=0 -o PidFile=none")(), "status 0")
		}
		var example struct {
			Spec struct {
				MPIReplicaSpecs map[string]struct{ Template corev1.PodTemplateSpec }
			}
		}
		must(t, yaml.Unmarshal([]byte(shell(t, "cat /in/mpi.yaml")), &example))
		c := example.Spec.MPIReplicaSpecs["Launcher"].Template.Spec.Containers[0]
		// The operator would give the hosts. Open MPI takes UCX only for NVIDIA's adapters, unless it is told.
		options := " --allow-run-as-root --prefix " + prefix + " --host " + ipA + "," + ipB + " --mca pml_ucx_tls any --mca pml_ucx_devices any" +
			" --mca coll basic,libnbc,self --mca btl self --mca mpi_yield_when_idle 1 -x " + strings.Replace(ucxLog, " ", " -x ", 1) + " "
		output := launcher.start(t, strings.Join(c.Command, " ")+options+strings.Replace(strings.Join(c.Args, " "), "your-program", "/run/rdma/mpi-swap", 1))()
		expectIn(t, output, "rank 0 has its peer's data", "rank 1 has its peer's data", "status 0")
		expectRDMAInUCXLog(t)
	})
}
