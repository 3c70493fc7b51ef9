//go:build e2e && neighbours

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// startMultus puts Multus in front of the cluster's network, with whereabouts, until the test ends.
func startMultus(t *testing.T) {
	t.Helper()
	for _, kind := range [][3]string{
		{"k8s.cni.cncf.io/v1", "network-attachment-definitions", "NetworkAttachmentDefinition"},
		{"whereabouts.cni.cncf.io/v1alpha1", "ippools", "IPPool"},
		{"whereabouts.cni.cncf.io/v1alpha1", "overlappingrangeipreservations", "OverlappingRangeIPReservation"},
	} {
		group, version, _ := strings.Cut(kind[0], "/")
		run(t, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s},
    versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			kind[1], group, kind[2], version), "kubectl", "apply", "--filename", "-")
	}
	kubectl(t, "wait", "crd", "--all", "--for", "condition=Established")
	// The mounts are the sandbox's own. whereabouts takes its namespace from the kubeconfig.
	run(t, "", "sh", "-ec", `cp -r /usr/lib/cni /run/cni-bin; cp "$(command -v multus)" "$SANDBOX/whereabouts" /run/cni-bin/; mount --bind /run/cni-bin /usr/lib/cni
		cp -a /etc /run/etc; mount --bind /run/etc /etc; d=/etc/cni/net.d/whereabouts.d; mkdir -p $d
		cp $KUBECONFIG $d/kubeconfig; kubectl --kubeconfig $d/kubeconfig config set-context --current --namespace kube-system
		echo '{"datastore": "kubernetes", "kubernetes": {"kubeconfig": "'$d'/kubeconfig"}}' >$d/whereabouts.conf
		echo '{"cniVersion": "0.4.0", "name": "multus", "type": "multus", "kubeconfig": "'$KUBECONFIG'", "binDir": "/usr/lib/cni",
			"delegates": ['"$(cat /run/cluster/cni/10.conflist)"']}' >/run/cluster/cni/00.conf`)
	t.Cleanup(func() {
		deletePods(t)
		must(t, os.Remove("/run/cluster/cni/00.conf"))
		run(t, "", "umount", "--lazy", "/etc", "/usr/lib/cni")
	})
}

func TestTheMultusExampleRunsOnRealMultus(t *testing.T) {
	example := replaceOnce(t, readFile(t, "../../deployment/examples/multus.yaml"), "memory: 64Mi, ", "") // the sandbox has no memory controller
	host := newHost(t, 0)
	var pools, networks []string
	for i := range 8 {
		link := fmt.Sprintf("ens%df0np0", i+1)
		addLinks(t, link)
		host.Add(fakehost.Adapter{Name: fmt.Sprint("mlx5_", i), PCI: fmt.Sprintf("0000:%d0:00.0", i+1), Ports: fakehost.RoCE(link)})
		pools = append(pools, fmt.Sprintf(`{"resourceName": "rail%d", "rdmaHcaMax": 63, "devices": [%q]}`, i, link))
		networks = append(networks, fmt.Sprint("rail", i))
	}
	install(t, host, "base", `{"configList": [`+strings.Join(pools, ",")+"]}")
	awaitAllocatable(t, "rdma/rail7", "63")
	startMultus(t)
	run(t, example, "kubectl", "create", "--filename", "-")
	awaitValue(t, "pod/multus-example", ".status.phase", "Succeeded")
	expectIn(t, cluster.PodLog("default", "multus-example"), "192.168.20.1/24", "192.168.21.1/24", "uverbs0", "uverbs1",
		"192.168.0.0/16 via 192.168.20.254 dev net1", "192.168.0.0/16 via 192.168.21.254 dev net2")

	first, _, _ := strings.Cut(example, "\n---\n")
	for i := 2; i < 8; i++ {
		run(t, strings.NewReplacer("rail0", networks[i], "ens1", fmt.Sprint("ens", i+1), ".20.", fmt.Sprintf(".2%d.", i)).Replace(first), "kubectl", "create", "--filename", "-")
	}
	for _, rails := range []int{0, 8} {
		var times []time.Duration
		for i := range 5 {
			name := fmt.Sprintf("timed-%d-%d", rails, i)
			manifest := strings.Replace(podManifest(name, "", ""), "{name: "+name, "{annotations: {k8s.v1.cni.cncf.io/networks: '"+strings.Join(networks[:rails], ",")+"'}, name: "+name, 1)
			manifest = strings.Replace(manifest, "trap exit", "echo rails $(ip -4 address | grep -c 192.168.); trap exit", 1)
			run(t, manifest, "kubectl", "create", "--filename", "-")
			began := time.Now()
			must(t, rig.Poll(cluster.Patience, 10*time.Millisecond, func() error {
				if log := cluster.PodLog("default", name); log != fmt.Sprintln("rails", rails) {
					return fmt.Errorf("%s says %q", name, log)
				}
				return nil
			}))
			times = append(times, time.Since(began).Round(10*time.Millisecond))
		}
		slices.Sort(times)
		t.Logf("with %d rails, a pod starts after %v", rails, times)
	}
}
