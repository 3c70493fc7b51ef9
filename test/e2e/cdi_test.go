//go:build e2e

package e2e

import (
	"os"
	"testing"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/mellanox"
)

func TestRestartedContainersGetTodaysFilesThroughCDI(t *testing.T) {
	host := newHost(t, 2)
	host.Add(fakehost.Adapter{Name: "mlx5_2", PCI: "0000:c0:00.0", Ports: fakehost.RoCE("ens1")})
	install(t, host, "overlays/cdi", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	awaitAllocatable(t, "rdma/roce", "63")
	both, orphan := startPod(t, "both", "rdma/ib: 1, rdma/roce: 1"), startPod(t, "orphan", "rdma/ib: 1")
	both.expectFiles(t, host, "mlx5_0", "mlx5_1", "mlx5_2")

	host.Remove("mlx5_0")
	awaitLog(t, "mlx5_0 left", 1)
	host.Add(fakehost.GPUNode(2)[0])
	awaitLog(t, "mlx5_0 joined", 1)
	expect(t, "the new number", host.DeviceFiles("mlx5_0")[0], "uverbs3")
	both.restartContainer(t)
	both.expectFiles(t, host, "mlx5_0", "mlx5_1", "mlx5_2")

	kubectl(t, "patch", "--namespace", "kube-system", daemonSet, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}`)
	awaitPluginGone(t)
	orphan.killContainer(t)
	orphan.awaitWaiting(t, "CreateContainerConfigError")
	kubectl(t, "patch", "--namespace", "kube-system", daemonSet, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"no": null}}}}}`)
	orphan.awaitOtherContainer(t)
	orphan.expectFiles(t, host, "mlx5_0", "mlx5_1")
}

func TestRuntimeLearnsNumbersThatChangedWhileThePluginWasDown(t *testing.T) {
	host := newHost(t, 1)
	install(t, host, "overlays/cdi", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	p := startPod(t, "job", "rdma/ib: 1") // now the runtime has cached the numbers

	kubectl(t, "patch", "--namespace", "kube-system", daemonSet, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}`)
	awaitPluginGone(t)
	host.Delete("/dev/infiniband/rdma_cm")
	host.MakeFile("rdma_cm") // with another minor, as after a reload of its module
	kubectl(t, "patch", "--namespace", "kube-system", daemonSet, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"no": null}}}}}`)
	awaitAllocatable(t, "rdma/ib", "1k")
	p.restartContainer(t)
	p.expectFiles(t, host, "mlx5_0")
}

func TestPodsAdmittedUnderTheOriginalStillRestart(t *testing.T) {
	host := newHost(t, 1)
	stopOriginal := serveAsTheOriginal(t)
	awaitAllocatable(t, "rdma/ib", "63")
	old := startPod(t, "old", "rdma/ib: 1")
	old.expectOnly(t, append(host.DeviceFiles("mlx5_0"), "rdma_cm"))
	stopOriginal()

	install(t, host, "overlays/cdi", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	expectUntouched(t, old)
	if _, err := os.Stat(originalSpec); err == nil {
		t.Error("the leftover spec is still there")
	}
	old.restartContainer(t)
	old.expectOnly(t, append(host.DeviceFiles("mlx5_0"), "rdma_cm"))
}

func TestOnlyRootOpensUmadThroughCDI(t *testing.T) {
	install(t, newHost(t, 1), "overlays/cdi", readFile(t, "../../configs/fabric-tools.jsonc"))
	awaitAllocatable(t, "rdma/fabric-admin", "4")
	// A simulated file has no driver, so an open that is allowed ends in "No such device".
	const try = `cd /dev/infiniband; for f in issm0 umad0 uverbs0; do cat $f 2>&1 | grep -q 'No such device' && echo $f; done | xargs`
	run(t, "", "sh", "-c", "chmod 666 /dev/infiniband/*")
	for user, want := range map[string]string{"0": "issm0 umad0 uverbs0", "1000": "uverbs0"} {
		p := createPod(t, "user-"+user, podManifest("user-"+user, "limits: {rdma/fabric-admin: 1}", "securityContext: {runAsUser: "+user+"}"))
		expect(t, "the files that user "+user+" may open", p.shell(t, try), want)
	}
}

const originalSpec = "/var/run/cdi/nvidia.com_ib.yaml"

// serveAsTheOriginal gives the IDs, the annotation and the spec that Mellanox's
// plugin gives in CDI mode. Once stopped it leaves the spec, as if killed.
func serveAsTheOriginal(t *testing.T) (stop func()) {
	t.Helper()
	must(t, os.MkdirAll("/var/run/cdi", 0o755))
	must(t, os.WriteFile(originalSpec, []byte(`
cdiVersion: 0.5.0
kind: nvidia.com/net-rdma
devices:
  - name: "0000:13:00.0"
    containerEdits:
      deviceNodes: [{path: /dev/infiniband/uverbs0}, {path: /dev/infiniband/umad0}, {path: /dev/infiniband/issm0}, {path: /dev/infiniband/rdma_cm}]
`), 0o644))
	stop, err := mellanox.Serve(&v1beta1.ContainerAllocateResponse{
		Annotations: map[string]string{"cdi.k8s.io/nvidia.com_net-rdma": "nvidia.com/net-rdma=0000:13:00.0"},
	})
	must(t, err)
	return stop
}
