//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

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

// The pod's /sys is the simulated one.
func TestCheckJudgesTheTargetOfKubectlDebug(t *testing.T) {
	needs(t, 34, "kubectl debug with a custom profile")
	host := newHost(t, 1)
	install(t, host, "base", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	manifest := podManifest("job", "limits: {rdma/ib: 1}", "volumes: [{name: sys, hostPath: {path: "+host.Path("/sys")+"}}]")
	createPod(t, "job", replaceOnce(t, manifest, "trap exit", "ulimit -l 128; trap exit")+`      volumeMounts: [{name: sys, mountPath: /sys}]
      securityContext: {readOnlyRootFilesystem: true, runAsUser: 1000, runAsGroup: 2000, capabilities: {drop: [ALL]}}`)

	const judged = "ok devices that open: mlx5_0"
	for name, c := range map[string]struct{ profile, user, want string }{
		"general":    {"general", "", judged},
		"restricted": {"restricted", "runAsUser: 1000, runAsGroup: 2000", judged},
		"stranger":   {"restricted", "runAsUser: 1001, runAsGroup: 2000", "as that container's user and group"},
	} {
		custom := filepath.Join(t.TempDir(), "custom.yaml")
		must(t, os.WriteFile(custom, []byte("securityContext: {"+c.user+"}"), 0o644))
		kubectl(t, "debug", "job", "--container", name, "--target", "main", "--image", cluster.PluginImage, "--profile", c.profile, "--custom", custom,
			"--", "k8s-rdma-shared-dp", "check")
		must(t, cluster.Succeeds("kubectl", "wait", "pod/job", "--for", `jsonpath={.status.ephemeralContainerStatuses[?(@.name=="`+name+`")].state.terminated.reason}`))
		output := strings.Join(strings.Fields(kubectl(t, "logs", "job", "--container", name)), " ")
		if expectIn(t, output, c.want); c.want == judged {
			expectIn(t, output, "this is about the container of process 1", "limited to 0.125 MiB", "RDMA can work here")
		}
	}
}
