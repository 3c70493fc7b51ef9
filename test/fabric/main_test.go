//go:build e2e

// Package fabric tests RDMA between the pods of two nodes. Each node is a guest with Debian's
// kernel, and with Soft-RoCE that was changed to address its frames as an adapter does.
//
//	node a                 this machine                 node b
//	mgmt   10.99.0.11 ──── mgmt, with the control plane ──── 10.99.0.12
//	rail0  192.168.20.1 ── rail0 ─────────────────────────── 192.168.20.2
//	vlan7  192.168.21.1 ── rail1, with VLAN 7 ────────────── 192.168.21.2
//
// The tests share the cluster, and run in turn. Those in routed_test.go make this machine a router in place of the two rails' switches.
package fabric

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A node is one guest. Its addresses end in its number.
type node struct {
	name   string
	number int
}

var (
	nodeA, nodeB, nodeC = node{name: "a", number: 1}, node{name: "b", number: 2}, node{name: "c", number: 3}
	// nodes are those that run. The third costs CPU, so only one test boots it.
	nodes = []node{nodeA, nodeB}
	// switches are bridges on this machine. Each node has a link with the same name to each.
	switches = []string{"mgmt", "rail0", "rail1"}
	work     = os.Getenv("SANDBOX")
)

// meeting is a folder that both nodes and all pods share.
const meeting = "/run/meeting"

func TestMain(m *testing.M) {
	if err := startCluster(); err != nil {
		log.Fatal(err)
	}
	if m.Run() != 0 {
		for _, n := range nodes {
			_, _ = n.run("dmesg >/var/log/kernel.log; cp -r /var/log/* /out/") // a node that hangs has only its console
		}
	}
}

func startCluster() error {
	if work == "" {
		return errors.New("missing: the private namespaces: run this through make e2e-fabric")
	}
	script := "mkdir -m 777 " + meeting + "\n"
	for _, name := range switches {
		script += "ip link add name " + name + " up type bridge\n"
	}
	if _, err := cluster.Run("", "sh", "-ec", script+"ip address add "+cluster.NodeIP+"/24 dev mgmt"); err != nil {
		return err
	}
	if err := cluster.StartControlPlaneForWorkers(); err != nil {
		return err
	}
	if _, err := cluster.Run("", "sh", "-c", "kubectl config view --raw --flatten >"+work+"/in/kubeconfig"); err != nil {
		return err
	}
	if err := errors.Join(nodeA.boot(), nodeB.boot()); err != nil {
		return err
	}
	return errors.Join(cluster.Succeeds("kubectl", "wait", "node/a", "node/b", "--for", "condition=Ready"), addVolumes())
}

func (n node) ip() string { return fmt.Sprint("10.99.0.1", n.number) }

func (n node) podCIDR() string { return fmt.Sprintf("10.98.%d.0/24", n.number) }

// port names the switch's end of the node's cable.
func (n node) port(switchName string) string { return switchName + "-" + n.name }

// addVLAN returns the script that makes the parent for the second rail.
func (n node) addVLAN() string {
	return fmt.Sprintf("ip link add link rail1 name vlan7 up type vlan id 7; ip address add 192.168.21.%d/24 dev vlan7\n", n.number)
}

// boot starts the guest, which runs until the namespaces end. Its console goes to /var/log.
func (n node) boot() error {
	dir := filepath.Join(work, n.name)
	here := fmt.Sprintf("mkdir %[1]s /var/log/%[2]s; ln -s ../in %[1]s/in; ln -s /var/log/%[2]s %[1]s/out\n", dir, n.name)
	inGuest := "modprobe -a virtio_net 8021q vrf rdma_ucm rdma_rxe; rmmod rdma_rxe; insmod /in/rxe-wire.ko\n"
	qemu := "-smp 1 -virtfs local,path=" + meeting + ",mount_tag=meeting,security_model=none"
	for i, name := range switches {
		mac := fmt.Sprintf("52:54:00:00:0%d:0%d", n.number, i)
		here += fmt.Sprintf("ip tuntap add name %[1]s mode tap; ip link set %[1]s master %[2]s up\n", n.port(name), name)
		qemu += fmt.Sprintf(" -netdev tap,id=%[1]s,ifname=%[2]s,script=no,downscript=no", name, n.port(name))
		// With event_idx, a link that perftest has loaded was seen to stop sending for good.
		qemu += fmt.Sprintf(" -device virtio-net-pci,netdev=%s,mac=%s,romfile=,event_idx=off", name, mac)
		inGuest += fmt.Sprintf("ip link set $(ip -br link | grep %s | cut -d' ' -f1) name %s up\n", mac, name)
	}
	inGuest += fmt.Sprintf(`ip address add %s/24 dev mgmt; ip route add default via %s
		ip address add 192.168.20.%d/24 dev rail0; %s
		rdma link add rxe0 type rxe netdev rail0; rdma link add rxe1 type rxe netdev rail1; chmod 666 /dev/infiniband/*
		echo 1 >/proc/sys/net/ipv4/ip_forward
		mkdir %[5]s; mount -t 9p -o trans=virtio,version=9p2000.L meeting %[5]s`,
		n.ip(), cluster.NodeIP, n.number, n.addVLAN(), meeting)
	for _, peer := range []node{nodeA, nodeB, nodeC} {
		if peer != n {
			inGuest += fmt.Sprintf("\nip route add %s via %s", peer.podCIDR(), peer.ip())
		}
	}
	worker, err := json.Marshal(cluster.Worker{
		Name: n.name, IP: n.ip(), Kubeconfig: "/in/kubeconfig", CNIDir: "/in/cni",
		CNIConfig: `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "routed", "ipam": {"subnet": "` + n.podCIDR() + `"}}]}`,
	})
	if err != nil {
		return err
	}

	if _, err := cluster.Run("", "sh", "-ec", here); err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(dir+"/out/setup", []byte(inGuest), 0o644), os.WriteFile(dir+"/out/worker.json", worker, 0o644))
	if err != nil {
		return err
	}
	_, err = cluster.Run("", "sh", "-c", fmt.Sprintf("../cluster/guest.sh %[1]s ../cluster/init.sh %[2]s >%[1]s/out/console.log 2>&1 &", dir, qemu))
	return err
}

// run runs a script as root on the node.
func (n node) run(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), cluster.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+n.ip(), strings.NewReader(script))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	output, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("on the node %s: %s", n.name, output)
	}
	return string(output), err
}

func (n node) shell(t *testing.T, script string) string {
	t.Helper()
	output, err := n.run(script)
	rig.Must(t, err)
	return output
}

// run runs a program on this machine.
func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	output, err := cluster.Run(input, program, args...)
	rig.Must(t, err)
	return output
}

// await waits until the output of a kubectl command has a text.
func await(t *testing.T, want string, args ...string) {
	t.Helper()
	rig.Must(t, cluster.Eventually(func() error {
		got, err := cluster.Run("", "kubectl", args...)
		if err == nil && !strings.Contains(got, want) {
			err = fmt.Errorf("kubectl %s gives %q, want %q", strings.Join(args, " "), got, want)
		}
		return err
	}))
}

// expectIn takes any run of spaces and line breaks in the output as one space.
func expectIn(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("%q is not in:\n%s", part, output)
		}
	}
}
