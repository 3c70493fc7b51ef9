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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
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
		command := exec.Command("go", "build", "-trimpath", "-tags", "grpcnotrace,urfave_cli_no_template", "-ldflags", "-s -w", "-o", built, module+"cmd/...")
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

func binary(tb testing.TB, name string) string {
	tb.Helper()
	if *bin != "" {
		return filepath.Join(*bin, name)
	}
	if output, err := buildOnce(); err != nil {
		tb.Fatalf("build the binaries: %v\n%s", err, output)
	}
	return filepath.Join(built, name)
}

// A node is a release's snapshot, on which the binaries run.
type node struct{ *simnode.Node }

func newNode(t *testing.T, release string) node {
	t.Helper()
	n := node{simnode.New(t, 0).Node}
	n.API.Label(map[string]string{"node.kubernetes.io/instance-type": "h100"})
	rig.Must(t, exec.CommandContext(t.Context(), "tar", "-xf", release+"/snapshot.tar.gz", "-C", n.Root).Run())
	n.WatchRegistry()
	return n
}

func (n node) flags(more []string) []string {
	return append([]string{"--host-root", n.Root, "--node-name", apiserver.NodeName, "--kubeconfig", n.API.Kubeconfig}, more...)
}

// start runs a binary until the test ends.
func (n node) start(name string, flags ...string) *rig.Process {
	p := rig.Start(binary(n.T, name), n.flags(flags)...)
	n.T.Cleanup(func() {
		if _ = p.Stop(syscall.SIGTERM); n.T.Failed() {
			n.T.Log(p.Log)
		}
	})
	return p
}

func (n node) explain(name string, flags ...string) []byte {
	n.T.Helper()
	output, err := exec.CommandContext(n.T.Context(), binary(n.T, name), append(n.flags(flags), "explain", "--output", "json")...).Output()
	rig.Must(n.T, err)
	return output
}
