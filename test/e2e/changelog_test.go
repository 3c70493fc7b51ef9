//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// A site is what an operator has before an upgrade: a node with two sound adapters, and a folder with the config.
type site struct {
	*testing.T
	host *fakehost.Host
	dir  string
}

func newSite(t *testing.T) site {
	t.Helper()
	s := site{T: t, host: fakehost.New(t.TempDir()), dir: t.TempDir()}
	s.host.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0"}, fakehost.Adapter{Name: "mlx5_1", PCI: "0000:02:00.0", Ports: fakehost.RoCE("eno1")})
	s.write("config.json", readFile(t, "../../configs/default.json"))
	return s
}

func (s site) write(name, content string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	must(s.T, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.T, os.WriteFile(path, []byte(content), 0o755))
}

// create puts an object into the cluster until the test ends.
func (s site) create(manifest string) {
	s.Helper()
	run(s.T, manifest, "kubectl", "create", "--filename", "-")
	s.Cleanup(func() { run(s.T, manifest, "kubectl", "delete", "--filename", "-") })
}

// createPodWith creates a pod that has a variable, and that no scheduler starts.
func (s site) createPodWith(name, value string) {
	s.Helper()
	s.create(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": {"schedulerName": "none",
		"containers": [{"name": "main", "image": "job", "env": [{"name": "` + name + `", "value": "` + value + `"}]}]}}`)
}

// addInterface gives a stand-in for a pod an interface with an address in the podSubnet.
func (s site) addInterface(name string) {
	s.Helper()
	run(s.T, "", "sh", "-ec", "ip netns add pod; ip -n pod link add name "+name+" type veth; ip -n pod address add 10.20.1.5/16 dev "+name)
	s.Cleanup(func() { run(s.T, "", "ip", "netns", "delete", "pod") })
}

// output returns all that a script prints. The script fails if grep finds nothing, so its status does not count.
func (s site) output(script string) string {
	s.Helper()
	path := "PATH=" + strings.Join([]string{s.dir + "/bin", os.Getenv("SANDBOX"), os.Getenv("PATH")}, ":")
	return run(s.T, "", "env", "--chdir", s.dir, path, "HOST_ROOT="+s.host.Root, "POD_SUBNET=10.20.0.0/16", "sh", "-c", "exec 2>&1\n"+script+"true")
}

// An upgradeStep has the two kinds of site that the step's command must tell apart. A nil function leaves the site as it is.
type upgradeStep struct{ unaffected, affected func(s site) }

var upgradeSteps = map[string]upgradeStep{
	"The default config leaves out the node's own adapter": {
		affected: func(s site) { s.host.SetDefaultRoute("eno1") },
	},
	"More faults make RDMAHealthy False": {
		unaffected: func(s site) { s.host.SetState("mlx5_0", 1, fakehost.Down) }, // a port that has never worked is for RDMAConfigOK
		affected:   func(s site) { s.host.SetPCIe("mlx5_0", "32.0 GT/s PCIe", 4) },
	},
	"TCP is closed on the rails": {
		unaffected: func(s site) { s.createPodWith("NCCL_SOCKET_IFNAME", "eth0") },
		affected:   func(s site) { s.createPodWith("NCCL_SOCKET_IFNAME", "rdmapod") },
	},
	"The hook refuses two kinds of network": {
		unaffected: func(s site) { s.addInterface("rdmapod0") },
		affected:   func(s site) { s.addInterface("eth0") },
	},
	"exec fails if the runtime has no CDI": {
		// The cluster's containerd cannot turn CDI off, so a script answers as the version 1.7 does.
		affected: func(s site) { s.write("bin/containerd", "#!/bin/sh\necho '    enable_cdi = false'\n") },
	},
	"Do not add your first memlock or networks during this upgrade": {
		unaffected: func(s site) { s.create(releasedDaemonSet(s.T, "true")) },
		affected:   func(s site) { s.create(releasedDaemonSet(s.T, "false")) },
	},
	"Pools no longer give umad and issm": {
		unaffected: func(s site) { s.createPodWith("NCCL_DEBUG", "INFO") },
		affected:   func(s site) { s.createPodWith("NCCL_COLLNET_ENABLE", "1") },
	},
	"More mistakes in the config are faults": {
		affected: func(s site) {
			s.write("config.json", `{"configList": [{"resourceName": "ib", "devices": ["ib0"]}]}`)
		},
	},
	"Raw Ethernet adapters leave their pools": {
		affected: func(s site) { s.host.Mkdir(s.host.Dir("mlx5_1") + "/ports/1/gids") },
	},
	"A pool for DRA needs the key apis": {
		affected: func(s site) {
			needs(s.T, 34, "ResourceSlices")
			s.create(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "old"},
				"spec": {"driver": "k8s-rdma-shared-dp", "allNodes": true, "pool": {"name": "old", "resourceSliceCount": 1}}}`)
		},
	},
	"The kustomize base has no ConfigMap": {
		unaffected: func(s site) {
			s.writeKustomization("{resources: [../base], components: [../components/default-config]}")
		},
		affected: func(s site) { s.writeKustomization("{resources: [../base]}") },
	},
	"NVSwitch management bridges leave their pools": {
		affected: func(s site) { s.host.AddBridges() },
	},
	"Kustomize needs a component before Kubernetes 1.30": {
		unaffected: func(s site) { needs(s.T, 30, "a version that needs no component") },
		affected: func(s site) {
			if node.AtLeast(30) {
				s.write("bin/kubectl", "#!/bin/sh\necho 'Server Version: v1.29.4'\n")
			}
		},
	},
}

func (s site) writeKustomization(content string) {
	s.Helper()
	must(s.T, os.CopyFS(s.dir+"/deployment", os.DirFS("../../deployment")))
	s.write("deployment/mine/kustomization.yaml", content)
}

// releasedDaemonSet returns that of the last release, for no node.
func releasedDaemonSet(t *testing.T, hasHook string) string {
	t.Helper()
	return run(t, "", "helm", "template", releasedChart, "--show-only", "templates/daemonset.yaml", "--set", "nodeSelector.no=node,hook.enabled="+hasHook)
}

func TestEachCommandOfTheChangelogTellsWhetherItsStepApplies(t *testing.T) {
	examples, err := cluster.Examples("../../CHANGELOG.md")
	must(t, err)
	if len(examples) != len(upgradeSteps) {
		t.Errorf("the changelog has %d commands, and this test has %d", len(examples), len(upgradeSteps))
	}
	outputAt := func(t *testing.T, prepare func(site), script string) string {
		t.Helper()
		s := newSite(t)
		if prepare != nil {
			prepare(s)
		}
		return s.output(script)
	}
	for _, e := range examples {
		step := upgradeSteps[e.Heading]
		t.Run(e.Heading+"/unaffected", func(t *testing.T) {
			expect(t, e.Script, outputAt(t, step.unaffected, e.Script), "")
		})
		t.Run(e.Heading+"/affected", func(t *testing.T) {
			if outputAt(t, step.affected, e.Script) == "" {
				t.Errorf("this prints nothing:\n%s", e.Script)
			}
		})
	}
}
