//go:build e2e

package softroce

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Mellanox/rdmamap"
	"github.com/google/go-cmp/cmp"
	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
)

// offered describes a resource as "healthy/listed devices-of-a-grant".
func offered(k *fakekubelet.Kubelet, resource string) string {
	state := k.State(resource)
	if !state.Live {
		return "not registered"
	}
	text := fmt.Sprintf("%d/%d", len(state.Healthy()), len(state.Devices))
	if ids := state.Healthy(); len(ids) > 0 {
		response, _ := k.Allocate(resource, ids[0])
		for _, devices := range response.GetEnvs() {
			text += " " + devices
		}
	}
	return text
}

func TestSlotsFollowTheKernel(t *testing.T) {
	reset(t)
	shell(t, "modprobe -r rdma_ucm ib_umad") // the steps load them
	k := &fakekubelet.Kubelet{HostRoot: "/"}
	k.Start()
	defer k.Stop()
	// There is no periodic rescan to hide an event that was not noticed.
	plugin := startPlugin(t, "--config-file", writeConfig(t, `{"periodicUpdateInterval": 0, "configList": [
		{"resourceName": "all", "rdmaHcaMax": 5, "selectors": {"kinds": ["software"]}, "deviceFiles": ["uverbs", "rdma_cm", "umad"], "health": {"gracePeriodSeconds": 0}},
		{"resourceName": "bond", "rdmaHcaMax": 5, "devices": ["bond0"]},
		{"resourceName": "alt", "rdmaHcaMax": 5, "devices": ["storage"]}]}`))

	for _, step := range []struct{ script, resource, want, logged string }{
		{"true", "all", "0/0", "no RDMA device"},
		{"modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0", "all", "0/0", "modprobe -a rdma_ucm"},
		{"modprobe -a rdma_ucm ib_umad", "all", "5/5 rxe0", `"set a link up" link=eth0`},
		{"ip link set eth0 down", "all", "0/5", "rxe0 port 1 is DOWN"},
		{"ip link set eth0 up", "all", "5/5 rxe0", "rxe0 port 1 is ACTIVE"},
		{"rdma link add rxe1 type rxe netdev eth1", "all", "5/5 rxe0,rxe1", "rxe1 joined"},
		{"ip link property add dev eth1 altname storage", "alt", "5/5 rxe1", ""},
		{"rdma dev set rxe1 name renamed", "all", "5/5 renamed,rxe0", "rxe1 is now renamed"},
		{"rdma link delete renamed", "all", "5/5 rxe0", "renamed left"},
		{"modprobe -r ib_umad", "all", "5/5 rxe0", "rxe0 now has /dev/infiniband/uverbs0 /dev/infiniband/rdma_cm\""},
		{"modprobe -r rdma_ucm", "all", "0/5", "rxe0 left: it lacks rdma_cm"},
		{"modprobe rdma_ucm", "all", "5/5 rxe0", ""},
		{"rdma system set netns exclusive", "all", "0/5", "rdma system set netns shared"},
		{"rdma system set netns shared", "all", "5/5 rxe0", ""},
		{"rdma link delete rxe0; modprobe -r rdma_ucm; test ! -e /dev/infiniband", "all", "0/5", ""},
		{"modprobe rdma_ucm; rdma link add rxe0 type rxe netdev eth0; rdma link add rxe1 type rxe netdev eth1", "all", "5/5 rxe0,rxe1", ""},
		{`ip link add bond0 type bond mode active-backup
			for n in eth0 eth1; do ip link set $n down; ip link set $n master bond0; done; ip link set bond0 up`, "bond", "5/5 rxe0,rxe1", ""},
		{"ip link set eth1 nomaster", "bond", "5/5 rxe0", ""},
	} {
		shell(t, step.script)
		began := time.Now()
		resource := "rdma/" + step.resource
		if k.Await(cluster.Patience/4, func() bool {
			return offered(k, resource) == step.want && strings.Contains(plugin.Log.String(), step.logged)
		}) != nil {
			t.Fatalf("after %s: %s is %s, want %s and the log line %q", step.script, resource, offered(k, resource), step.want, step.logged)
		}
		t.Logf("%-16s after %4d ms: %.70s", step.want, time.Since(began).Milliseconds(), strings.Join(strings.Fields(step.script), " "))
	}
}

func TestFlappingLinkCountsAsDown(t *testing.T) {
	reset(t)
	shell(t, "modprobe -a rdma_rxe rdma_ucm; ip link add flappy type veth peer name far; ip link set far up; ip link set flappy up; rdma link add rxe0 type rxe netdev flappy")
	defer shell(t, "ip link delete flappy")
	k := &fakekubelet.Kubelet{HostRoot: "/"}
	k.Start()
	defer k.Stop()
	plugin := startPlugin(t, "--log-level", "debug", "--config-file", writeConfig(t, `{"configList": [
		{"resourceName": "limited", "rdmaHcaMax": 5, "devices": ["flappy"], "health": {"gracePeriodSeconds": 600, "maxFlaps": 2}},
		{"resourceName": "patient", "rdmaHcaMax": 5, "devices": ["flappy"], "health": {"gracePeriodSeconds": 600}}]}`))
	must(t, k.Await(cluster.Patience, func() bool { return offered(k, "rdma/limited") == "5/5 rxe0" }))

	began, flaps := time.Now(), 0
	for ; offered(k, "rdma/limited") != "0/5" || flaps < 200; flaps++ {
		if time.Since(began) > cluster.Patience {
			t.Fatal("the flapping link is still Healthy")
		}
		for _, set := range []func(netlink.Link) error{netlink.LinkSetDown, netlink.LinkSetUp} {
			must(t, set(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "flappy"}}))
			time.Sleep(25 * time.Millisecond)
		}
	}
	scans := plugin.Log.Count("msg=scanned")
	lines := plugin.Log.Count("\n") - plugin.Log.Count("level=DEBUG")
	t.Logf("%d flaps in %v made %d scans, and the log, without debug lines, has %d lines", flaps, time.Since(began).Round(time.Second), scans, lines)
	if lines > 20 || plugin.Log.Count("rxe0 port 1 is flapping") != 1 || offered(k, "rdma/patient") != "5/5 rxe0" || k.State("rdma/limited").Lists != 2 {
		t.Error("the flap was not summarised, or not judged by each pool's own rule")
	}
}

func TestDeviceFilesAgreeWithRdmamap(t *testing.T) {
	reset(t)
	// The first device goes again, so that the numbers have a gap.
	shell(t, `modprobe -a rdma_rxe rdma_ucm ib_umad; rdma link add gone type rxe netdev lo
		rdma link add rxe1 type rxe netdev eth1; rdma link add rxe10 type rxe netdev eth0; rdma link delete gone`)
	host, err := inventory.Scan("/", nil)
	must(t, err)
	if len(host.Devices) != 2 {
		t.Fatalf("found %v, want two devices", host.Devices)
	}
	for _, d := range host.Devices {
		var ours []string
		for _, f := range d.Files {
			ours = append(ours, f.Path)
		}
		slices.Sort(ours)
		theirs := slices.Sorted(slices.Values(rdmamap.GetRdmaCharDevices(d.Name)))
		if t.Log(d.Name, ours); !slices.Equal(ours, theirs) || len(ours) < 3 {
			t.Errorf("%s has %v, and rdmamap says %v", d.Name, ours, theirs)
		}
	}
}

const snapshotConfig = `{"configList": [
	{"resourceName": "byAltName", "rdmaHcaMax": 5, "devices": ["uplink"], "health": {}},
	{"resourceName": "byBond", "rdmaHcaMax": 5, "devices": ["bond0"], "health": {}}]}`

func TestSnapshotIsTaken(t *testing.T) {
	reset(t)
	shell(t, `modprobe -a rdma_rxe rdma_ucm ib_umad; ip link property add dev eth0 altname uplink; ip link set eth0 up
		ip link add bond0 type bond; ip link set eth1 master bond0; ip link set eth1 down
		rdma link add rxe0 type rxe netdev eth0; rdma link add rxe1 type rxe netdev eth1
		until grep -q ACTIVE /sys/class/infiniband/rxe0/ports/1/state; do sleep 1; done`)
	shell(t, binary+" snapshot >"+guestOutput(t, "snapshot.tar.gz"))
	shell(t, binary+" explain --output json --config-file "+writeConfig(t, snapshotConfig)+" >"+guestOutput(t, "explain.json"))
}

// TestReplay runs outside the guest, after it.
func TestReplay(t *testing.T) {
	root := t.TempDir()
	_, err := cluster.Run("", "tar", "-xf", guestOutput(t, "snapshot.tar.gz"), "-C", root)
	must(t, err)
	got, err := cluster.Run("", binary, "explain", "--output", "json", "--host-root", root, "--config-file", writeConfig(t, snapshotConfig))
	must(t, err)
	want, err := os.ReadFile(guestOutput(t, "explain.json"))
	must(t, err)
	if diff := cmp.Diff(strings.TrimSpace(string(want)), got); diff != "" {
		t.Errorf("the replay differs from the guest (-guest +replay):\n%s", diff)
	}
	for _, fact := range []string{"matches ifNames uplink", "matches ifNames bond0", "rxe1 port 1 is DOWN", `"healthySlots": 5`, `"netdev": "eth1"`} {
		if !strings.Contains(got, fact) {
			t.Errorf("the replay lacks %q:\n%s", fact, got)
		}
	}
}
