//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// These need no cluster, only root.

func TestIPCLockCountsForNothingInAUserNamespace(t *testing.T) {
	_, err := cluster.Run("", "sh", "-c", "ulimit -l 64 && unshare --map-root-user $SANDBOX/k8s-rdma-shared-dp check --host-root "+t.TempDir())
	expectIn(t, fmt.Sprint(err), "FAIL  locked memory is limited to 64 KiB")
}

func TestExecBecomesTheCommand(t *testing.T) {
	host := fakehost.New(t.TempDir())
	host.Add(fakehost.GPUNode(1)...)
	const job = `printf "[%s]" "$@" $(test $$ = $SELF && echo same) $(test $(ulimit -Sl) = $(ulimit -Hl) && echo raised) $NCCL_IB_HCA; exit 42`
	output, err := cluster.Run("", "sh", "-c", `ulimit -Sl 4; SELF=$$ exec "$@"`, "-", os.Getenv("SANDBOX")+"/k8s-rdma-shared-dp",
		"exec", "--host-root", host.Root, "--preset", "nccl", "--", "sh", "-c", job, "-", "", " a,b ", "--", "--help")
	expect(t, "its output", output, "[][ a,b ][--][--help][same][raised][=mlx5_0:1]")
	if !strings.Contains(fmt.Sprint(err), "exit status 42") {
		t.Errorf("got %v", err)
	}
}
