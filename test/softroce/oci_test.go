//go:build e2e

package softroce

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	library "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A bundle is a container of a user without capabilities, that a runtime starts by itself.
type bundle struct{ oci.Spec }

// newBundle has the CDI names applied, as containerd and CRI-O do it. With no named network it gets one of its own.
func newBundle(t *testing.T, names []string, network, script string) *bundle {
	t.Helper()
	b := &bundle{oci.Spec{
		Version: "1.0.2", Root: &oci.Root{Path: "/run/rootfs"},
		Process: &oci.Process{User: oci.User{UID: 1000}, Cwd: "/", Env: []string{"PATH=/bin"}, Args: []string{"sh", "-c", script}, NoNewPrivileges: true},
		Mounts:  []oci.Mount{{Destination: "/proc", Type: "proc", Source: "proc"}, {Destination: "/dev", Type: "tmpfs", Source: "tmpfs"}},
		Linux:   &oci.Linux{Namespaces: []oci.LinuxNamespace{{Type: "mount"}, {Type: "pid"}, {Type: "network", Path: network}}},
	}}
	cache, err := library.NewCache(library.WithAutoRefresh(false))
	must(t, err)
	_, err = cache.InjectDevices(&b.Spec, names...)
	must(t, err)
	return b
}

// run takes the start of a command line. It returns what the container or the runtime has said.
func (b *bundle) run(t *testing.T, runtime string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "bundle")
	must(t, err)
	config, err := json.Marshal(b.Spec)
	must(t, err)
	must(t, os.WriteFile(dir+"/config.json", config, 0o644))
	output, err := cluster.Run("", "sh", "-c", runtime+" run --bundle "+dir+" "+strings.TrimPrefix(dir, "/tmp/"))
	if err != nil {
		return err.Error()
	}
	return output
}

func expectNothing(t *testing.T, output string) {
	t.Helper()
	if output != "" {
		t.Error(output)
	}
}

// A hookHost is the guest with the plugin, and with a stand-in for kubelet. Its pools are:
//
//	rdma/rails  memlock, and rails on the VLAN eth0.7 and on bond0
//	rdma/tiny   the veth wire, with a block of two addresses. Its other end, far, is in the namespace "other"
//	rdma/open   the same with tcpOnRails
//	rdma/bonded the link bond1, once a test has added it
//	rdma/east, rdma/west  the two ends of one cable, as if on two nodes, once a test has added it. Each has an IPv4 and an IPv6 podRange
//	rdma/eight  what [hookHost.addEightRails] adds
type hookHost struct {
	kubelet *fakekubelet.Kubelet
	plugin  *rig.Process
	config  string
}

func newHookHost(t *testing.T) hookHost {
	t.Helper()
	t.Cleanup(func() {
		shell(t, "for n in $(ls /run/netns); do ip netns delete $n; done; ip link delete eth0.7; rm -r /run/cdi /run/rootfs /var/lib/kubelet /var/lib/hook")
		must(t, cluster.Succeeds("sh", "-c", "! ip link show wire"))
	})
	reset(t)
	shell(t, `modprobe -a rdma_rxe rdma_ucm ipvlan 8021q
		mkdir -p /run/rootfs/bin /run/rootfs/proc /run/rootfs/dev /run/rootfs/run/rdma; touch /run/rootfs/run/rdma/k8s-rdma-shared-dp
		cp /usr/bin/busybox /run/rootfs/bin/; chroot /run/rootfs /bin/busybox --install -s /bin
		ip link add bond0 type bond; ip link set eth1 down master bond0; ip link set bond0 up; ip link set eth0 up
		ip link add link eth0 name eth0.7 up type vlan id 7; ip address add 10.9.7.3/24 dev eth0.7; ip address add 10.9.1.2/24 dev bond0
		rdma link add rxe0 type rxe netdev eth0; rdma link add rxe1 type rxe netdev bond0
		ip link add name wire up type veth peer name far; ip address add 10.9.2.1/24 dev wire; rdma link add rxe2 type rxe netdev wire
		ip netns add other; ip link set far netns other up`)
	h := hookHost{kubelet: &fakekubelet.Kubelet{HostRoot: "/"}}
	h.kubelet.Start()
	t.Cleanup(h.kubelet.Stop)
	const tiny = `"rdmaHcaMax": 1, "devices": ["wire"], "networks": {"hostSubnet": "10.9.2.0/24", "podSubnet": "10.22.0.0/23"}`
	const ranges = `"rdmaHcaMax": 8, "networks": [{"hostSubnet": "10.9.9.0/24", "podRange": "0.0.0.16/28"}, {"hostSubnet": "fd09::/16", "podRange": "::10/124"}]`
	h.config = writeConfig(t, `{"periodicUpdateInterval": 0, "configList": [
		{"resourceName": "rails", "rdmaHcaMax": 16, "devices": ["eth0", "bond0"], "memlock": "1Gi", "networks": [
			{"hostSubnet": "10.9.7.0/24", "podSubnet": "10.27.0.0/20"}, {"hostSubnet": "10.9.1.0/24", "podSubnet": "10.21.0.0/20"}]},
		{"resourceName": "tiny", `+tiny+`},
		{"resourceName": "open", "tcpOnRails": true, `+tiny+`},
		{"resourceName": "bonded", "rdmaHcaMax": 9, "devices": ["bond1"], "networks": {"hostSubnet": "10.9.6.0/24", "podSubnet": "10.26.0.0/16"}},
		{"resourceName": "east", "devices": ["east"], `+ranges+`},
		{"resourceName": "west", "devices": ["west"], `+ranges+`},
		{"resourceName": "eight", "rdmaHcaMax": 2, "devices": ["rail?"], "networks": {"hostSubnet": "10.9.8.0/24", "podSubnet": "10.28.0.0/16"}}]}`)
	h.plugin = startPlugin(t, "--config-file", h.config, "--hook-dir", "/var/lib/hook", "--http-address", "127.0.0.1:9846")
	return h
}

var interfaceName = regexp.MustCompile(":(network|range):")

// names returns the CDI names of a grant, once it has that many interfaces.
func (h hookHost) names(t *testing.T, resource string, interfaces int) (names []string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		response, err := h.kubelet.Allocate(resource, "0")
		_, names, _ = library.ParseAnnotations(response.GetAnnotations())
		if err == nil && len(interfaceName.FindAllString(strings.Join(names, " "), -1)) != interfaces {
			err = fmt.Errorf("the pool gives %v", names)
		}
		return err
	}))
	return names
}

// addEightRails returns the CDI names for rail1 to rail8, which share one subnet.
func (h hookHost) addEightRails(t *testing.T) []string {
	t.Helper()
	shell(t, `for i in 1 2 3 4 5 6 7 8; do
		ip link add name rail$i up type veth peer name end$i; ip link set end$i netns other up
		ip address add 10.9.8.$i/24 dev rail$i; rdma link add rail$i type rxe netdev rail$i; done`)
	return h.names(t, "rdma/eight", 8)
}

// awaitMetric takes a series without the plugin's prefix.
func (h hookHost) awaitMetric(t *testing.T, series string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		text, err := cluster.Run("", "busybox", "wget", "-qO-", "http://127.0.0.1:9846/metrics")
		if err == nil && !strings.Contains(text, "rdma_device_plugin_"+series+"\n") {
			err = fmt.Errorf("%s is not in:\n%s", series, text)
		}
		return err
	}))
}

// newPodNetwork returns the path of the namespace "pod", which outlasts its containers, and goes when the test ends.
func newPodNetwork(t *testing.T) string {
	t.Helper()
	shell(t, "ip netns add pod")
	t.Cleanup(func() {
		shell(t, "ip netns delete pod")
		awaitNoPodGID(t)
	})
	return "/run/netns/pod"
}

func awaitNoPodGID(t *testing.T) {
	t.Helper()
	const owners = "/sys/class/infiniband/*/ports/1/gid_attrs/ndevs/"
	must(t, cluster.Succeeds("sh", "-c", "! cat "+owners+"? "+owners+"?? 2>/dev/null | grep rdmapod"))
}
