//go:build e2e && neighbours

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

const peerImage = "localhost/peer:test"

// addLinks gives the node real links of these names, for programs that ask netlink.
func addLinks(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		run(t, "", "sh", "-ec", "ip link add name $0 up type veth peer name $0p; ip link set $0p up", name)
		t.Cleanup(func() { run(t, "", "ip", "link", "delete", name) })
	}
}

func TestFromTheRealOriginalAndBack(t *testing.T) {
	for _, cdi := range []bool{false, true} {
		t.Run(fmt.Sprint("CDI ", cdi), func(t *testing.T) {
			host := newHost(t, 1)
			addLinks(t, "ib0")
			manifests := replaceOnce(t, readFile(t, "testdata/original.yaml"), "localhost/original:test", peerImage)
			if cdi {
				manifests = replaceOnce(t, manifests, "volumeMounts:", "args: [--use-cdi]\n          volumeMounts:\n            - {name: cdi, mountPath: /var/run/cdi}")
				manifests += "        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}\n"
			}
			apply(t, pointAt(t, host, manifests))
			awaitAllocatable(t, "rdma/ib", "1k")
			holders := []pod{startPod(t, "holder", "rdma/ib: 1")}
			for round := range 5 {
				for _, image := range []string{cluster.PluginImage, peerImage} {
					stop := keepCreatingPods(t, withSlot)
					follow(t, "Change the image", "IMAGE="+image)
					stop()
					awaitAllocatable(t, "rdma/ib", "1k")
					p := startPod(t, "new", "rdma/ib: 1")
					if got := p.shell(t, "echo $RDMA_DEVICES_RDMA_IB; ls /dev/infiniband"); !strings.Contains(got, "uverbs0") || strings.Contains(got, "mlx5_0") != (image != peerImage) {
						t.Fatalf("in round %d, under %s, a pod gets %s", round, image, got)
					}
					if kubectl(t, "delete", "pod", p.name); len(holders) == 1 {
						holders = append(holders, startPod(t, "ours", "rdma/ib: 1"))
					}
				}
			}
			for _, p := range holders {
				expectUntouched(t, p)
				p.restartContainer(t)
			}
		})
	}
}
