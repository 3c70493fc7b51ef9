// Package contract holds the repository to its promises: the files of earlier
// releases, the layers of packages, the manual and the alerts.
//
// Each folder in testdata is named after a released commit, and was written by
// that commit's binaries. Never edit one. To add one, put a snapshot and configs
// into a new folder, and run these tests with -record FOLDER -bin FOLDER_OF_BINARIES.
package contract

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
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
)

// TestMain builds the binaries before m.Run starts the clock of -timeout, since compiling can take
// many minutes on a busy machine. "go test" still kills this process a minute after that timeout,
// counted from the start of the process. So "make test" compiles the binaries' packages beforehand.
func TestMain(m *testing.M) {
	flag.Parse()
	if *bin == "" {
		dir, err := buildBinaries()
		if err != nil {
			log.Fatal(err)
		}
		defer os.RemoveAll(dir)
		*bin = dir
	}
	m.Run()
}

// buildBinaries builds the binaries into a new temporary folder, and returns that folder.
func buildBinaries() (string, error) {
	dir, err := os.MkdirTemp("", "rdma-contract-")
	if err != nil {
		return "", err
	}
	// These are the flags of "make build", so that both use the same compiled packages.
	command := exec.CommandContext(context.Background(), "go", "build", "-trimpath",
		"-tags", "grpcnotrace,urfave_cli_no_template", "-ldflags", "-s -w", "-o", dir, module+"cmd/...")
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		_ = os.RemoveAll(dir)
		return "", fmt.Errorf("build the binaries: %w\n%s", err, output)
	}
	return dir, nil
}

// binary returns the path of a binary, and ends the test if the folder of -bin lacks it.
func binary(tb testing.TB, name string) string {
	tb.Helper()
	path := filepath.Join(*bin, name)
	_, err := os.Stat(path)
	rig.Must(tb, err)
	return path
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
