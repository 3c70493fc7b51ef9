// Package contract holds the repository to its promises: the files of earlier
// releases, the layers of packages, the manual and the alerts.
//
// Each folder in testdata is named after a released commit, and was written by
// that commit's binaries. Never edit one. To add one, put a snapshot and configs
// into a new folder, and run these tests with -record FOLDER -bin FOLDER_OF_BINARIES.
package contract

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	module = "github.com/k8srdmashareddp/k8s-rdma-shared-dp/"
	plain  = "k8s-rdma-shared-dp"
	dra    = "k8s-rdma-shared-dra"
)

var (
	record = flag.String("record", "", "write the files of this folder of testdata")
	bin    = flag.String("bin", "", "use the binaries in this folder, and build none")

	built     string
	buildOnce = sync.OnceValues(func() ([]byte, error) {
		// These are the flags of "make build", so that both use the same compiled packages.
		command := exec.Command("go", "build", "-trimpath", "-tags", "grpcnotrace,urfave_cli_no_template", "-ldflags", "-s -w", "-o", built, module+"cmd/...") //nolint:noctx // It runs to its end.
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
		return command.CombinedOutput()
	})
)

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "rdma-contract-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

func binary(t *testing.T, name string) string {
	t.Helper()
	if *bin != "" {
		return filepath.Join(*bin, name)
	}
	if output, err := buildOnce(); err != nil {
		t.Fatalf("build the binaries: %v\n%s", err, output)
	}
	return filepath.Join(built, name)
}

// A node is a release's snapshot, with stand-ins for kubelet and the API server.
type node struct {
	*fakehost.Host
	t       *testing.T
	kubelet *fakekubelet.Kubelet
	api     *apiserver.Server
}

func newNode(t *testing.T, release string) node {
	t.Helper()
	n := node{Host: fakehost.New(t.TempDir()), t: t, api: apiserver.Start(t, map[string]string{"node.kubernetes.io/instance-type": "h100"})}
	rig.Must(t, exec.CommandContext(t.Context(), "tar", "-xf", release+"/snapshot.tar.gz", "-C", n.Root).Run())
	n.kubelet = &fakekubelet.Kubelet{HostRoot: n.Root, Tick: 20 * time.Millisecond, KeyedByPath: true}
	n.kubelet.Start()
	t.Cleanup(n.kubelet.Stop)
	return n
}

func (n node) flags(more []string) []string {
	return append([]string{"--host-root", n.Root, "--node-name", apiserver.NodeName, "--kubeconfig", n.api.Kubeconfig}, more...)
}

// start runs a binary until the test ends.
func (n node) start(name string, flags ...string) *rig.Process {
	p := rig.Start(binary(n.t, name), n.flags(flags)...)
	n.t.Cleanup(func() {
		if _ = p.Stop(syscall.SIGTERM); n.t.Failed() {
			n.t.Log(p.Log)
		}
	})
	return p
}

func (n node) explain(name string, flags ...string) []byte {
	n.t.Helper()
	output, err := exec.CommandContext(n.t.Context(), binary(n.t, name), append(n.flags(flags), "explain", "--output", "json")...).Output()
	rig.Must(n.t, err)
	return output
}
