//go:build e2e

package softroce

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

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

// run returns what the container or the runtime has said.
func (b *bundle) run(t *testing.T, runtime string) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "bundle")
	must(t, err)
	config, err := json.Marshal(b.Spec)
	must(t, err)
	must(t, os.WriteFile(dir+"/config.json", config, 0o644))
	output, err := cluster.Run("", runtime, "run", "--bundle", dir, strings.TrimPrefix(dir, "/tmp/"))
	if err != nil {
		return err.Error()
	}
	return output
}

func TestTheHookOnEachRuntime(t *testing.T) {
	t.Cleanup(func() {
		shell(t, "for n in $(ls /run/netns); do ip netns delete $n; done; ip link delete eth0.7; rm -r /run/cdi /var/lib/kubelet")
	})
	reset(t)
	shell(t, `modprobe -a rdma_rxe rdma_ucm ipvlan 8021q
		mkdir -p /run/rootfs/bin /run/rootfs/proc /run/rootfs/dev; cp /usr/bin/busybox /run/rootfs/bin/; chroot /run/rootfs /bin/busybox --install -s /bin
		ip link add bond0 type bond; ip link set eth1 down master bond0; ip link set bond0 up; ip link set eth0 up
		ip link add link eth0 name eth0.7 up type vlan id 7; ip address add 10.9.7.3/24 dev eth0.7; ip address add 10.9.1.2/24 dev bond0
		rdma link add rxe0 type rxe netdev eth0; rdma link add rxe1 type rxe netdev bond0
		ip link add name wire up type veth peer name far; ip address add 10.9.2.1/24 dev wire; rdma link add rxe2 type rxe netdev wire
		ip netns add other; ip link set far netns other up; ip netns add kept`)
	kubelet := &fakekubelet.Kubelet{HostRoot: "/"}
	kubelet.Start()
	t.Cleanup(kubelet.Stop)
	config := writeConfig(t, `{"periodicUpdateInterval": 0, "configList": [
		{"resourceName": "rails", "rdmaHcaMax": 16, "devices": ["eth0", "bond0"], "memlock": "1Gi", "networks": [
			{"hostSubnet": "10.9.7.0/24", "podSubnet": "10.27.0.0/20"}, {"hostSubnet": "10.9.1.0/24", "podSubnet": "10.21.0.0/20"}]},
		{"resourceName": "eight", "rdmaHcaMax": 2, "devices": ["rail?"], "networks": {"hostSubnet": "10.9.8.0/24", "podSubnet": "10.28.0.0/16"}},
		{"resourceName": "tiny", "rdmaHcaMax": 2, "devices": ["wire"], "networks": {"hostSubnet": "10.9.2.0/24", "podSubnet": "10.22.0.0/23"}}]}`)
	plugin := startPlugin(t, "--config-file", config, "--hook-dir", "/var/lib/hook")
	namesOf := func(resource string) (names []string) {
		must(t, cluster.Eventually(func() error {
			response, err := kubelet.Allocate(resource, "0")
			_, names, _ = library.ParseAnnotations(response.GetAnnotations())
			return err
		}))
		return names
	}
	rails, tiny := namesOf("rdma/rails"), namesOf("rdma/tiny")
	const addresses = "ip -o -4 address | grep -o '10[.0-9]*/[0-9]*' | sort"
	awaitNoGID := func(t *testing.T) {
		t.Helper()
		must(t, cluster.Succeeds("sh", "-c", "! cat /sys/class/infiniband/*/ports/1/gid_attrs/ndevs/? /sys/class/infiniband/*/ports/1/gid_attrs/ndevs/?? 2>/dev/null | grep rdma"))
	}
	expectIn(t, shell(t, binary+" explain --config-file "+config), "rxe0: on eth0.7, with the block 10.27.0.48/28", "rxe1: on bond0, with the block 10.21.0.32/28")

	for _, runtime := range []string{"runc", "crun"} {
		t.Run(runtime+" gives memory, and rails on a VLAN and a bond, and a restart changes nothing", func(t *testing.T) {
			b := newBundle(t, rails, "/run/netns/kept", "ulimit -l; ip rule; ip route; "+addresses)
			first := b.run(t, runtime)
			expectIn(t, first, "1048576", "32000: from 10.27.0.", "32000: from 10.21.0.", "10.9.7.0/24 dev rdma", "10.21.0.0/20 dev rdma")
			if again := b.run(t, runtime); again != first || strings.Contains(first, "\ndefault") {
				t.Errorf("after a restart it has:\n%s", again)
			}
			shell(t, "ip netns delete kept; ip netns add kept")
			awaitNoGID(t)
		})
		t.Run(runtime+" gives memory in a user namespace", func(t *testing.T) {
			b := newBundle(t, rails, "", "ulimit -l; "+addresses)
			b.Linux.Namespaces = append(b.Linux.Namespaces, oci.LinuxNamespace{Type: "user"})
			b.Linux.UIDMappings = []oci.LinuxIDMapping{{HostID: 100_000, Size: 65536}}
			b.Linux.GIDMappings = b.Linux.UIDMappings
			expectIn(t, b.run(t, runtime), "1048576 10.21.0.")
		})
		t.Run(runtime+" stops a container whose own limit would win", func(t *testing.T) {
			b := newBundle(t, rails, "", "true")
			b.Process.Rlimits = []oci.POSIXRlimit{{Type: "RLIMIT_MEMLOCK", Soft: 65536, Hard: 65536}}
			expectIn(t, b.run(t, runtime), map[string]string{"runc": "overrides the pool's memlock", "crun": "exit code: 12"}[runtime])
		})
	}

	t.Run("the host's network gets no interface", func(t *testing.T) {
		b := newBundle(t, rails, "", "ulimit -l; echo links $(ip link | grep -c rdma)")
		b.Linux.Namespaces = b.Linux.Namespaces[:2]
		expectIn(t, b.run(t, "runc"), "1048576 links 0")
	})

	t.Run("the nodes stay on the cluster's network if the parent is the uplink", func(t *testing.T) {
		shell(t, "ip route add default via 10.9.1.254")
		defer shell(t, "ip route delete default")
		expectIn(t, newBundle(t, rails, "", "echo routes $(ip route | grep -o '^10.9[.0-9]*').").run(t, "runc"), "routes 10.9.7.0.")
	})

	t.Run("an address of another node is refused, and the other rails are undone", func(t *testing.T) {
		shell(t, "ip -n other address add 10.22.0.2/23 dev far")
		for range 3 {
			expectIn(t, newBundle(t, tiny, "", "nc 10.22.0.2 9 2>&1; "+addresses).run(t, "runc"), "Connection refused", "10.22.0.3/23")
			awaitNoGID(t)
		}
		shell(t, "ip -n other address add 10.22.0.3/23 dev far")
		expectIn(t, newBundle(t, append(rails, tiny...), "/run/netns/kept", "true").run(t, "runc"), "the block 10.22.0.2/31 has no free address, and another machine")
		expectIn(t, shell(t, "echo left $(ip -n kept link | grep -c rdma) $(ip -n kept rule | grep -c 32000)"), "left 0 0")
	})

	t.Run("a parent with a macvlan in a pod is withheld", func(t *testing.T) {
		awaitNoGID(t)
		awaitHealthy := func(slots int) {
			must(t, rig.Poll(cluster.Patience, time.Second, func() error {
				if got := len(kubelet.State("rdma/tiny").Healthy()); got != slots {
					return fmt.Errorf("%d slots are healthy", got)
				}
				return nil
			}))
		}
		// An event of the parent's addresses causes a scan, which a child in a pod does not.
		shell(t, "ip link add name net1 link wire netns kept type macvlan; ip -n kept link set net1 up; ip address add 10.9.2.2/24 dev wire")
		awaitHealthy(0)
		expectIn(t, plugin.Log.String(), "wire has macvlan children")
		expectIn(t, newBundle(t, tiny, "", "true").run(t, "crun"), "exit code: 15")
		shell(t, "ip -n kept link delete net1; ip address delete 10.9.2.2/24 dev wire")
		awaitHealthy(2)
	})

	t.Run("eight rails in one subnet each send from their own interface", func(t *testing.T) {
		shell(t, `for i in 1 2 3 4 5 6 7 8; do
			ip link add name rail$i up type veth peer name end$i; ip link set end$i netns other up; ip address add 10.9.8.$i/24 dev rail$i; rdma link add rail$i type rxe netdev rail$i; done`)
		var eight []string
		must(t, cluster.Eventually(func() error {
			if eight = namesOf("rdma/eight"); len(eight) < 8 {
				return fmt.Errorf("the pool gives %v", eight)
			}
			return nil
		}))
		const ways = "for a in $(ip -o -4 address | grep -o '10.28[.0-9]*'); do ip route get 10.28.99.1 from $a; done | grep -o 'dev rdmapod[0-9]*' | sort -u | wc -l"
		expectIn(t, newBundle(t, eight, "", "echo interfaces: $("+ways+")").run(t, "crun"), "interfaces: 8")
		for _, names := range [][]string{nil, eight} {
			b, began := newBundle(t, names, "", "true"), time.Now()
			expectNothing(t, b.run(t, "crun"))
			t.Logf("under emulation, a container with %d rails took %v", len(names), time.Since(began).Round(10*time.Millisecond))
		}
	})

	t.Run("twelve containers at once get twelve addresses on each rail", func(t *testing.T) {
		var containers sync.WaitGroup
		for i := range 12 {
			shell(t, fmt.Sprint("ip netns add n", i))
			b := newBundle(t, rails, fmt.Sprint("/run/netns/n", i), "true")
			containers.Go(func() { expectNothing(t, b.run(t, "crun")) })
		}
		containers.Wait()
		expectIn(t, shell(t, "echo there are $(ip -all netns exec ip -o -4 address | grep -o '10.2[17][.0-9]*/' | sort -u | wc -l)."), "there are 24.")
	})
}

func expectNothing(t *testing.T, output string) {
	t.Helper()
	if output != "" {
		t.Error(output)
	}
}
