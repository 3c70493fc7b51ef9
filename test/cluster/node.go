// Package cluster runs a real kubelet and containerd, and a control plane for
// them. It takes over the machine, so it refuses to run outside the sandbox or
// guest that the test scripts make.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// The images that the scripts build.
const (
	PluginImage  = "localhost/k8s-rdma-shared-dp:dev"
	BusyboxImage = "localhost/busybox:test"
)

// NodeIP is the node's address.
const NodeIP = "10.99.0.1"

// Patience bounds each wait. A busy machine is many times slower than an idle one.
const Patience = 4 * time.Minute

// StaticPods is the folder from which kubelet runs pods without an API server.
const StaticPods = "/run/cluster/pods"

const (
	stateDir = "/run/cluster"
	cniDir   = "/usr/lib/cni"
)

// A Node is containerd and kubelet.
type Node struct {
	// KubeletConfig holds further lines of kubelet's config, read at each start.
	KubeletConfig string
	// PodCgroups gives each pod a cgroup, as on a real node. The sandbox cannot do that.
	PodCgroups bool

	minor       int
	periods     string
	kubeletArgs []string
	kubelet     *exec.Cmd
}

// Standalone is kubelet's further config where there is no API server.
const Standalone = "enableServer: false\nlocalStorageCapacityIsolation: false\n"

// WriteNodeConfig writes the config of containerd and of a standalone kubelet into a folder.
func WriteNodeConfig(dir string) error {
	const openFiles = 1024
	inDir := strings.NewReplacer(stateDir, dir).Replace
	return writeFiles(dir, map[string]string{
		"pods/.keep":      "",
		"cni/10.conflist": `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.98.0.0/22"}}]}`,
		"containerd.toml": inDir(containerdConfig),
		"kubelet.yaml":    inDir(fmt.Sprintf(kubeletConfig, true, openFiles)) + Standalone,
	})
}

// StartNode starts containerd, and loads the images. kubelet is not started yet.
func StartNode() (*Node, error) {
	if os.Getenv("SANDBOX") == "" {
		return nil, errors.New("missing: the sandbox: run this through make e2e or make e2e-rdma")
	}
	if err := WriteNodeConfig(stateDir); err != nil {
		return nil, err
	}
	if _, err := Run("", "sh", "-c", "ip link add node0 type veth && ip address add "+NodeIP+"/24 dev node0 && ip link set node0 up"); err != nil {
		return nil, err
	}
	return startRuntime("node", NodeIP)
}

// A Worker is a node whose control plane runs on another machine.
type Worker struct {
	Name, IP, Kubeconfig string
	// CNIDir has the CNI plugins, and CNIConfig is the config of the pods' network.
	CNIDir, CNIConfig string
}

// Start starts containerd and kubelet.
func (w Worker) Start() error {
	if err := WriteNodeConfig(stateDir); err != nil {
		return err
	}
	err := writeFiles(stateDir, map[string]string{
		"cni/10.conflist": w.CNIConfig,
		"containerd.toml": strings.Replace(containerdConfig, cniDir, w.CNIDir, 1),
	})
	if err != nil {
		return err
	}
	n, err := startRuntime(w.Name, w.IP)
	if err != nil {
		return err
	}
	n.PodCgroups = true
	n.kubeletArgs = append(n.kubeletArgs, "--kubeconfig", w.Kubeconfig)
	return n.StartKubelet()
}

func startRuntime(name, ip string) (*Node, error) {
	if _, err := spawn("containerd", "containerd", "--config", stateDir+"/containerd.toml"); err != nil {
		return nil, err
	}
	images, _ := filepath.Glob(os.Getenv("SANDBOX") + "/*.image")
	for _, image := range images {
		if err := Succeeds("ctr", "--namespace", "k8s.io", "images", "import", "--local", image); err != nil {
			return nil, err
		}
	}
	n := &Node{kubeletArgs: []string{
		"--config", stateDir + "/kubelet.yaml", "--hostname-override", name, "--node-ip", ip, "-v", "2",
		"--container-runtime-endpoint", "unix:///run/containerd/containerd.sock",
	}}
	version, err := Run("", "kubelet", "--version")
	if err == nil {
		_, err = fmt.Sscanf(version, "Kubernetes v1.%d", &n.minor)
	}
	if !n.AtLeast(24) {
		n.kubeletArgs = append(n.kubeletArgs, "--container-runtime", "remote")
	}
	return n, err
}

// AtLeast reports whether kubelet is of version 1.minor or later.
func (n *Node) AtLeast(minor int) bool { return n.minor >= minor }

// StartKubelet starts kubelet, which logs to /var/log/kubelet.log.
func (n *Node) StartKubelet() (err error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	config := fmt.Sprintf(kubeletConfig, n.PodCgroups, files.Max) + n.periods + n.KubeletConfig
	if n.AtLeast(35) {
		config += "failCgroupV1: false\n"
	}
	if err := writeFiles(stateDir, map[string]string{"kubelet.yaml": config}); err != nil {
		return err
	}
	// On cgroup v1 kubelet insists on a memory hierarchy. It alone gets one, read-only.
	const launch = `m=/sys/fs/cgroup/memory
		if [ -d $m ]; then mount -t cgroup -o memory cgroup $m && mount -o remount,bind,ro $m; fi; exec kubelet "$@"`
	n.kubelet, err = spawn("kubelet", "unshare", append([]string{"--mount", "--propagation", "unchanged", "sh", "-c", launch, "-"}, n.kubeletArgs...)...)
	return err
}

// StopKubelet stops kubelet as systemd would.
func (n *Node) StopKubelet() error {
	err := n.kubelet.Process.Signal(syscall.SIGTERM)
	_ = n.kubelet.Wait() // its status after a signal differs between versions
	return err
}

// PauseKubelet stops kubelet from running, or lets it go on.
func (n *Node) PauseKubelet(paused bool) error {
	if paused {
		return n.kubelet.Process.Signal(syscall.SIGSTOP)
	}
	return n.kubelet.Process.Signal(syscall.SIGCONT)
}

// RestartKubelet stops kubelet, and starts it again.
func (n *Node) RestartKubelet() error {
	if err := n.StopKubelet(); err != nil {
		return err
	}
	return n.StartKubelet()
}

// spawn starts a program that runs until the sandbox ends.
func spawn(name, program string, args ...string) (*exec.Cmd, error) {
	log, err := os.OpenFile("/var/log/"+name+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.CommandContext(context.Background(), program, args...)
	command.Stdout, command.Stderr = log, log
	return command, command.Start()
}

// Run runs a program to its end, and returns its trimmed standard output.
func Run(input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaint
	command.WaitDelay = time.Second // a shell's child may keep the pipes open
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s%s", program, strings.Join(args, " "), err, output, &complaint)
	}
	return strings.TrimSpace(string(output)), err
}

// Eventually tries until there is no error, and otherwise returns the last.
func Eventually(try func() error) error { return rig.Poll(Patience, 250*time.Millisecond, try) }

// Succeeds runs a program until it does.
func Succeeds(program string, args ...string) error {
	return Eventually(func() error {
		_, err := Run("", program, args...)
		return err
	})
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + BusyboxImage + `"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "` + cniDir + `"
conf_dir = "` + stateDir + `/cni"
`

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
staticPodPath: ` + StaticPods + `
volumePluginDir: /var/lib/kubelet/volumeplugins
cgroupDriver: cgroupfs
cgroupsPerQOS: %t
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: %d
resolvConf: ""
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
imageGCLowThresholdPercent: 99
evictionHard: {memory.available: "0%%", nodefs.available: "0%%", nodefs.inodesFree: "0%%", imagefs.available: "0%%"}
`
