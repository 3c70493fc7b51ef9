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

// addInterface makes a network namespace, as a pod has. Its one interface has an address in the podSubnet.
func (s site) addInterface(name string) {
	s.Helper()
	run(s.T, "", "sh", "-ec", "ip netns add pod; ip -n pod link add name "+name+" type veth; ip -n pod address add 10.20.1.5/16 dev "+name)
	s.Cleanup(func() { run(s.T, "", "ip", "netns", "delete", "pod") })
}

// standIn replaces a program with a script that prints one line.
func (s site) standIn(program, line string) {
	s.Helper()
	s.write("bin/"+program, "#!/bin/sh\necho '"+line+"'\n")
}

func (s site) createSlice() {
	s.Helper()
	needs(s.T, 34, "ResourceSlices")
	s.create(`{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "old"},
		"spec": {"driver": "k8s-rdma-shared-dp", "allNodes": true, "pool": {"name": "old", "resourceSliceCount": 1}}}`)
}

func (s site) writeKustomization(content string) {
	s.Helper()
	must(s.T, os.CopyFS(s.dir+"/deployment", os.DirFS("../../deployment")))
	s.write("deployment/mine/kustomization.yaml", content)
}

// createReleasedDaemonSet creates the DaemonSet of the last release, with a nodeSelector that matches no node.
func (s site) createReleasedDaemonSet(values string) {
	s.Helper()
	manifest, err := renderChart(releasedChart, values, "--show-only", "templates/daemonset.yaml", "--set", "nodeSelector.no=node")
	must(s.T, err)
	s.create(manifest)
}

// output returns all that a script prints. The script fails if grep finds nothing, so its status does not count.
func (s site) output(script string) string {
	s.Helper()
	path := "PATH=" + strings.Join([]string{s.dir + "/bin", os.Getenv("SANDBOX"), os.Getenv("PATH")}, ":")
	return run(s.T, "", "env", "--chdir", s.dir, path, "HOST_ROOT="+s.host.Root, "POD_SUBNET=10.20.0.0/16", "sh", "-c", "exec 2>&1\n"+script+"true")
}

// An upgradeCase is one kind of site, with what the command of a step must print there.
type upgradeCase struct {
	name string
	// prepare can be nil.
	prepare func(s site)
	// want is a part of the output. If it is empty, the step does not apply, and the command must print nothing.
	want string
}

const poolForDRA = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 1, "selectors": {"linkTypes": ["ib"]}, "apis": ["dra"], "comment": "gives a warning"}]}`

// upgradeCases is keyed by the heading of the step. Where this machine cannot have a state, a script answers in place of the real program.
var upgradeCases = map[string][]upgradeCase{
	"The default config leaves out the node's own adapter": {
		{name: "a rail"},
		{name: "the uplink", prepare: func(s site) { s.host.SetDefaultRoute("eno1") }, want: "uplink"},
	},
	"More faults make RDMAHealthy False": {
		{name: "a port that has never had a link", prepare: func(s site) { s.host.SetState("mlx5_0", 1, fakehost.Down) }},
		{name: "a config with a warning", prepare: func(s site) { s.write("config.json", poolForDRA) }},
		{name: "a dead second function", prepare: func(s site) { s.host.Add(fakehost.Adapter{PCI: "0000:01:00.1"}) }, want: "the card 0000:01:00.1"},
		{
			name: "a slow PCIe link in a pool for DRA",
			prepare: func(s site) {
				s.write("config.json", poolForDRA)
				s.host.SetPCIe("mlx5_0", "32.0 GT/s PCIe", 4)
			},
			want: "PCIe x4 of x16",
		},
	},
	"TCP is closed on the rails": {
		{name: "TCP on eth0", prepare: func(s site) { s.createPodWith("NCCL_SOCKET_IFNAME", "eth0") }},
		{name: "TCP on a rail", prepare: func(s site) { s.createPodWith("NCCL_SOCKET_IFNAME", "rdmapod") }, want: "value: rdmapod"},
		{name: "UCX in a local subnet", prepare: func(s site) { s.createPodWith("UCX_IB_ROCE_LOCAL_SUBNET", "y") }, want: "name: UCX_IB_ROCE_LOCAL_SUBNET"},
	},
	"The hook refuses two kinds of network": {
		{name: "only the rail is in podSubnet", prepare: func(s site) { s.addInterface("rdmapod0") }},
		{name: "eth0 is in podSubnet", prepare: func(s site) { s.addInterface("eth0") }, want: "10.20.1.5/16"},
		{name: "an ipvlan in the mode l2", prepare: func(s site) { s.standIn("ip", "ipvlan  mode l2 bridge") }},
		{name: "an ipvlan in the mode l3s", prepare: func(s site) { s.standIn("ip", "ipvlan  mode l3s bridge") }, want: "mode l3s"},
	},
	"exec fails if the runtime has no CDI": {
		{name: "containerd 2"},
		{name: "containerd 1.7", prepare: func(s site) { s.standIn("containerd", "enable_cdi = false") }, want: "enable_cdi"},
		{name: "containerd 1.6", prepare: func(s site) { s.standIn("containerd", "containerd github.com/containerd/containerd 1.6.20~ds1") }, want: "1.6.20"},
	},
	"Do not add your first memlock or networks during this upgrade": {
		{name: "with the hook", prepare: func(s site) { s.createReleasedDaemonSet("hook: {enabled: true}") }},
		{name: "without the hook", prepare: func(s site) { s.createReleasedDaemonSet("hook: {enabled: false}") }, want: "no hook yet"},
	},
	"Pools no longer give umad and issm": {
		{name: "an ordinary job", prepare: func(s site) { s.createPodWith("NCCL_DEBUG", "INFO") }},
		{name: "a job with SHARP", prepare: func(s site) { s.createPodWith("NCCL_COLLNET_ENABLE", "1") }, want: "name: NCCL_COLLNET_ENABLE"},
	},
	"More mistakes in the config are faults": {
		{name: "a warning", prepare: func(s site) { s.write("config.json", poolForDRA) }},
		{name: "a typo", prepare: func(s site) { s.write("config.json", strings.Replace(poolForDRA, "comment", "exlude", 1)) }, want: "has a fault"},
	},
	"Raw Ethernet adapters leave their pools": {
		{name: "RoCE"},
		{name: "an empty GID table", prepare: func(s site) { s.host.Mkdir(s.host.Dir("mlx5_1") + "/ports/1/gids") }, want: "raw Ethernet only"},
	},
	"A pool for DRA needs the key apis": {
		{name: "no slice"},
		{name: "a slice", prepare: site.createSlice, want: "driver: k8s-rdma-shared-dp"},
	},
	"The kustomize base has no ConfigMap": {
		{name: "with the component", prepare: func(s site) {
			s.writeKustomization("{resources: [../base], components: [../components/default-config]}")
		}},
		{name: "only the base", prepare: func(s site) { s.writeKustomization("{resources: [../base]}") }, want: "no ConfigMap"},
	},
	"NVSwitch management bridges leave their pools": {
		{name: "no bridge"},
		{name: "bridges", prepare: func(s site) { s.host.AddBridges() }, want: "management"},
	},
	"Kustomize needs a component before Kubernetes 1.30": {
		{name: "this cluster", prepare: func(s site) { needs(s.T, 30, "a version that needs no component") }},
		{name: "1.29", prepare: func(s site) { s.standIn("kubectl", "Server Version: v1.29.4") }, want: "v1.29.4"},
	},
}

func TestEachCommandOfTheChangelogTellsWhetherItsStepApplies(t *testing.T) {
	examples, err := cluster.Examples("../../CHANGELOG.md")
	must(t, err)
	for _, e := range examples {
		if upgradeCases[e.Heading] == nil {
			t.Errorf("no case tries the command under %q", e.Heading)
		}
		for _, c := range upgradeCases[e.Heading] {
			t.Run(e.Heading+"/"+c.name, func(t *testing.T) {
				s := newSite(t)
				if c.prepare != nil {
					c.prepare(s)
				}
				if output := s.output(e.Script); c.want == "" {
					expect(t, e.Script, output, "")
				} else {
					expectIn(t, output, c.want)
				}
			})
		}
	}
	if len(examples) != len(upgradeCases) {
		t.Errorf("the changelog has %d commands, and this test knows %d", len(examples), len(upgradeCases))
	}
}
