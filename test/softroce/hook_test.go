//go:build e2e

package softroce

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

const (
	// addresses prints those of a container.
	addresses = "ip -o -4 address | grep -o '10[.0-9]*/[0-9]*' | sort"
	// podRouting prints all that the hook sets up in the namespace "pod".
	podRouting = "ip -n pod -4 -brief address; ip -n pod rule; ip -n pod route show table all"
)

func TestTheHook(t *testing.T) {
	h := newHookHost(t)
	expectIn(t, shell(t, binary+" explain --config-file "+h.config), "rxe0: on eth0.7, with the block 10.27.0.48/28", "rxe1: on bond0, with the block 10.21.0.32/28")
	for _, runtime := range []string{"runc", "crun"} {
		t.Run("on "+runtime, func(t *testing.T) { h.testRuntime(t, runtime) })
	}
	t.Run("does no harm", h.testNoHarm)
	t.Run("fails nothing that would work", h.testRestarts)
	t.Run("tells of its failures", h.testFailures)
	t.Run("serves many", h.testMany)
}

func (h hookHost) testRuntime(t *testing.T, runtime string) {
	t.Helper()
	rails := h.names(t, "rdma/rails", 2)
	t.Run("it gives memory, and rails on a VLAN and a bond, and a restart changes nothing", func(t *testing.T) {
		b := newBundle(t, rails, newPodNetwork(t), "ulimit -l; echo routes: $(ip route).; "+addresses)
		expectIn(t, b.run(t, runtime), "1048576 routes: . 10.21.0.", "/20 10.27.0.")
		first := shell(t, podRouting)
		expectIn(t, b.run(t, runtime), "1048576")
		if again := shell(t, podRouting); again != first {
			t.Errorf("it had:\n%s\nAfter a restart it has:\n%s", first, again)
		}
	})
	t.Run("it gives memory, rails and the program in a user namespace", func(t *testing.T) {
		b := newBundle(t, rails, "", grant.ProgramPath+" version >/dev/null && ulimit -l; "+addresses)
		b.Linux.Namespaces = append(b.Linux.Namespaces, oci.LinuxNamespace{Type: "user"})
		b.Linux.UIDMappings = []oci.LinuxIDMapping{{HostID: 100_000, Size: 65536}}
		b.Linux.GIDMappings = b.Linux.UIDMappings
		expectIn(t, b.run(t, runtime), "1048576 10.21.0.")
	})
	t.Run("root cannot change the program, and the host's network gets no interface", func(t *testing.T) {
		b := newBundle(t, rails, "", "ulimit -l; echo links $(ip link | grep -c rdmapod); touch "+grant.ProgramPath+" 2>&1; true")
		b.Process.User.UID, b.Linux.Namespaces = 0, b.Linux.Namespaces[:2]
		expectIn(t, b.run(t, runtime), "1048576 links 0", "Read-only file system")
	})
	t.Run("it stops a container whose own limit would win", func(t *testing.T) {
		b := newBundle(t, rails, "", "true")
		b.Process.Rlimits = []oci.POSIXRlimit{{Type: "RLIMIT_MEMLOCK", Soft: 65536, Hard: 65536}}
		expectIn(t, b.run(t, runtime), map[string]string{"runc": "overrides the pool's memlock", "crun": "exit code: 12"}[runtime])
	})
}

// addClusterNetwork gives the namespace "pod" an eth0 with a high index, as a CNI plugin that routes does.
func addClusterNetwork(t *testing.T, address string) {
	t.Helper()
	shell(t, `ip link add name eth9 index 900 type veth peer name topod; ip link set eth9 netns pod name eth0 up; ip link set topod up
		ip route add `+address+` dev topod; ip -n pod address add `+address+`/32 dev eth0; ip -n pod route add default dev eth0
		echo 1 | ip netns exec pod tee /proc/sys/net/ipv4/conf/all/rp_filter`)
	t.Cleanup(func() { shell(t, "ip link delete topod") })
}

func (h hookHost) testNoHarm(t *testing.T) {
	tiny := h.names(t, "rdma/tiny", 1)
	t.Run("a node whose address is on the rail still reaches its pod, and eth0 comes first", func(t *testing.T) {
		network := newPodNetwork(t)
		addClusterNetwork(t, "10.244.0.5")
		expectNothing(t, newBundle(t, tiny, network, "true").run(t, "crun"))
		expectIn(t, shell(t, `busybox ping -c 1 -W 20 -I 10.9.2.1 10.244.0.5; ip netns exec pod busybox nc 10.9.2.1 9 2>&1 || true
			echo order $(ip netns exec pod busybox ip -o -4 address | cut -d' ' -f2)`),
			"1 packets received", "Connection refused", "order eth0 rdmapod")
	})
	t.Run("a podSubnet that is the cluster's own is refused", func(t *testing.T) {
		network := newPodNetwork(t)
		addClusterNetwork(t, "10.22.1.5")
		expectIn(t, newBundle(t, tiny, network, "true").run(t, "runc"), "the pod already has the address 10.22.1.5 in the podSubnet 10.22.0.0/23")
	})
	for resource, want := range map[string]string{"rdma/tiny": "timed out", "rdma/open": "Connection refused"} {
		t.Run("TCP from the rail to a pod of "+resource, func(t *testing.T) {
			address, _, _ := strings.Cut(newBundle(t, h.names(t, resource, 1), newPodNetwork(t), addresses).run(t, "crun"), "/")
			shell(t, "ip -n other address add 10.22.1.1/23 dev far")
			defer shell(t, "ip -n other address flush far")
			expectIn(t, shell(t, "ip netns exec other sh -c 'busybox ping -c 1 -W 20 "+address+"; busybox nc -w 3 "+address+" 9' 2>&1 || true"), "1 packets received", want)
		})
	}
	t.Run("the other ipvlans of a parent keep their mode and their flags", func(t *testing.T) {
		// A process holds this namespace, and no mount.
		pid := shell(t, "unshare --net sleep 600 >/dev/null 2>&1 & until [ $(readlink /proc/$!/ns/net) != $(readlink /proc/self/ns/net) ]; do sleep 0.1; done; echo $!")
		defer shell(t, "kill "+pid)
		for settings, want := range map[string]string{"l3s private": "wire has ipvlans in mode l3s", "l2 vepa": "started"} {
			shell(t, "ip link add name net1 link wire netns "+pid+" type ipvlan mode "+settings)
			expectIn(t, newBundle(t, tiny, "", "echo started").run(t, "runc"), want)
			expectIn(t, shell(t, "nsenter --target "+pid+" --net sh -c 'ip -d link show net1; ip link delete net1'"), "mode "+settings)
			awaitNoPodGID(t)
		}
	})
	t.Run("a pod that listens on a second hardware address takes no slot", func(t *testing.T) {
		expectNothing(t, newBundle(t, tiny, newPodNetwork(t), "true").run(t, "crun"))
		// An event of the parent's addresses causes a scan.
		shell(t, "ip netns exec pod bridge fdb add 02:00:00:00:00:01 dev rdmapod$(cat /sys/class/net/wire/ifindex) self; ip address add 10.9.2.2/24 dev wire")
		defer shell(t, "ip address delete 10.9.2.2/24 dev wire")
		must(t, cluster.Eventually(func() error {
			if h.plugin.Log.Count("wire accepts frames for a second hardware address") == 0 {
				return fmt.Errorf("the plugin has not noticed: %s", h.plugin.Log.String())
			}
			return nil
		}))
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/tiny"} 1`)
	})
}

func (h hookHost) testRestarts(t *testing.T) {
	rails, tiny := h.names(t, "rdma/rails", 2), h.names(t, "rdma/tiny", 1)
	t.Run("a pod restarts while one rail lacks the host's address, and after that rail is made again", func(t *testing.T) {
		network := newPodNetwork(t)
		_, err := h.kubelet.Admit("job", "rdma/rails", 1)
		must(t, err)
		first := newBundle(t, rails, network, addresses).run(t, "crun")
		shell(t, "ip address flush eth0.7")
		h.names(t, "rdma/rails", 1)
		expectIn(t, newBundle(t, rails, network, addresses).run(t, "crun"), strings.Fields(first)...)

		rules := shell(t, "ip -n pod rule | wc -l")
		shell(t, "ip link delete eth0.7; ip link add link eth0 name eth0.7 up type vlan id 7; ip address add 10.9.7.3/24 dev eth0.7")
		h.awaitMetric(t, `device_problem{cause="interface_lost",device="rxe0",missed="false",resource="rdma/rails"} 1`)
		expectIn(t, newBundle(t, rails, network, addresses).run(t, "crun"), strings.Fields(first)...)
		expectIn(t, shell(t, "echo rules: $(ip -n pod rule | wc -l)."), "rules: "+rules+".")
	})
	t.Run("a pod waits for the address of one that has just ended", func(t *testing.T) {
		for _, name := range []string{"one", "two"} {
			shell(t, "ip netns add "+name)
			expectNothing(t, newBundle(t, tiny, "/run/netns/"+name, "true").run(t, "crun"))
		}
		defer shell(t, "ip netns delete two")
		var third sync.WaitGroup
		b := newBundle(t, tiny, newPodNetwork(t), addresses)
		third.Go(func() { expectIn(t, b.run(t, "crun"), "10.22.0.") })
		must(t, cluster.Succeeds("sh", "-c", "ip -n pod rule | grep ^31500")) // the search comes next
		time.Sleep(2 * time.Second)                                           // the hook searches the full block meanwhile
		shell(t, "ip netns delete one")
		third.Wait()
	})
	t.Run("pods start and restart after a bond of two adapters has failed over", func(t *testing.T) {
		shell(t, `ip link add bond1 type bond mode active-backup
			for n in 1 2; do
				ip link add name card$n type veth peer name plug$n; ip link set plug$n netns other up
				rdma link add card$n type rxe netdev card$n; ip link set card$n master bond1
			done
			ip link set bond1 up; ip address add 10.9.6.1/24 dev bond1`)
		defer shell(t, "rdma link delete card1; rdma link delete card2; ip link delete bond1")
		bonded, network := h.names(t, "rdma/bonded", 2), newPodNetwork(t)
		for _, active := range []string{"card1", "card2"} {
			shell(t, "ip link set bond1 type bond active_slave "+active)
			expectIn(t, newBundle(t, bonded, network, addresses).run(t, "crun"), "10.26.1.")
			expectIn(t, newBundle(t, bonded, "", addresses).run(t, "crun"), "10.26.1.")
		}
		shell(t, "ip address flush bond1")
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/bonded"} 0`)
		expectIn(t, newBundle(t, bonded, network, addresses).run(t, "crun"), "10.26.1.")
	})
}

func (h hookHost) testFailures(t *testing.T) {
	rails, tiny := h.names(t, "rdma/rails", 2), h.names(t, "rdma/tiny", 1)
	t.Run("an address of another node is refused, and the other rails are undone", func(t *testing.T) {
		shell(t, "ip -n other address add 10.22.0.2/23 dev far")
		defer shell(t, "ip -n other address flush far")
		for range 3 {
			expectIn(t, newBundle(t, tiny, "", addresses).run(t, "runc"), "10.22.0.3/23")
			awaitNoPodGID(t)
		}
		shell(t, "ip -n other address add 10.22.0.3/23 dev far")
		expectIn(t, newBundle(t, slices.Concat(rails, tiny), newPodNetwork(t), "true").run(t, "runc"), "the block 10.22.0.2/31 has no free address, and another machine")
		expectIn(t, shell(t, "echo left $(ip -n pod link | grep -c rdmapod) $(ip -n pod rule | grep -c ^31)"), "left 0 0")
		h.awaitMetric(t, `hook_failures_total{cause="no_address",resource="rdma/tiny"} 1`)
		h.awaitMetric(t, `node_problem{condition="RDMAConfigOK",reason="HookFailed"} 1`)
	})
	t.Run("a parent with a macvlan in a pod is withheld once the hook has met that", func(t *testing.T) {
		newPodNetwork(t)
		shell(t, "ip link add name net1 link wire netns pod type macvlan; ip -n pod link set net1 up")
		expectIn(t, newBundle(t, tiny, "", "true").run(t, "crun"), "exit code: 15")
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/tiny"} 0`)
		expectIn(t, h.plugin.Log.String(), "withheld, since wire has macvlan children")
		shell(t, "ip -n pod link delete net1; ip address add 10.9.2.2/24 dev wire; ip address delete 10.9.2.2/24 dev wire")
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/tiny"} 1`)
	})
	t.Run("a runtime that has lost SYS_RESOURCE takes the slots, until a container starts again", func(t *testing.T) {
		b := newBundle(t, rails, "", "true")
		expectIn(t, b.run(t, "setpriv --bounding-set -sys_resource runc"), "give the container runtime the capability SYS_RESOURCE")
		h.awaitMetric(t, `node_problem{condition="RDMAHealthy",reason="HookFailed"} 1`)
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/rails"} 0`)
		expectNothing(t, b.run(t, "runc"))
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/rails"} 16`)
	})
	t.Run("a GID table that the host has filled takes the adapter", func(t *testing.T) {
		awaitNoPodGID(t)
		shell(t, `for i in $(seq 1024); do echo address add 172.20.$((i / 250)).$((i % 250 + 1))/32 dev wire; done | ip -batch -
			until grep -q '[^0:]' /sys/class/infiniband/rxe2/ports/1/gids/1023; do sleep 1; done`)
		b := newBundle(t, tiny, "", "true")
		expectIn(t, b.run(t, "runc"), "the host's own addresses take 1024 of the 1024 GIDs of rxe2 port 1")
		h.awaitMetric(t, `device_problem{cause="hook_failed",device="rxe2",missed="true",resource="rdma/tiny"} 1`)
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/tiny"} 0`)
		shell(t, "ip address flush wire to 172.20.0.0/16")
		expectNothing(t, b.run(t, "runc"))
		h.awaitMetric(t, `slots{health="healthy",resource="rdma/tiny"} 1`)
	})
}

func (h hookHost) testMany(t *testing.T) {
	t.Run("twelve containers at once on two ends of a cable share ranges of sixteen addresses", func(t *testing.T) {
		shell(t, `ip link add name east up type veth peer name west; ip link set west up; n=0
			for link in east west; do
				n=$((n + 1)); ip address add 10.9.9.$n/24 dev $link; ip address add fd09::$n/64 dev $link nodad; rdma link add $link type rxe netdev $link
			done`)
		defer shell(t, "for i in $(seq 0 11); do ip netns delete r$i; done; rdma link delete east; rdma link delete west; ip link delete east")
		ends := [][]string{h.names(t, "rdma/east", 2), h.names(t, "rdma/west", 2)}
		var bundles []*bundle
		for i := range 12 {
			shell(t, fmt.Sprint("ip netns add r", i))
			bundles = append(bundles, newBundle(t, ends[i%2], fmt.Sprint("/run/netns/r", i), "true"))
		}
		var containers sync.WaitGroup
		for _, b := range bundles {
			containers.Go(func() { expectNothing(t, b.run(t, "crun")) })
		}
		containers.Wait()
		const inRanges = `'10.9.9.\(1[6-9]\|2.\|3[01]\)/24\|fd09::1./64'`
		expectIn(t, shell(t, "echo there are $(ip -all netns exec ip -o address | grep -o "+inRanges+" | sort -u | wc -l)."), "there are 24.")
	})
	t.Run("eight rails in one subnet each send from their own interface", func(t *testing.T) {
		const ways = "for a in $(ip -o -4 address | grep -o '10.28[.0-9]*/' | tr -d /); do ip route get 10.28.99.1 from $a; done | grep -o 'dev rdmapod[0-9]*' | sort -u | wc -l"
		expectIn(t, newBundle(t, h.addEightRails(t), "", "echo interfaces: $("+ways+")").run(t, "crun"), "interfaces: 8")
	})
	t.Run("twelve containers at once get twelve addresses on each rail", func(t *testing.T) {
		rails := h.names(t, "rdma/rails", 2)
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
