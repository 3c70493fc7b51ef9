package inventory

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// inOwnNetwork runs the body of a top-level test in a new process, which has an empty network
// namespace and may change it.
func inOwnNetwork(t *testing.T, body func()) {
	t.Helper()
	const marker = "TEST_IN_OWN_NETWORK"
	if os.Getenv(marker) == t.Name() {
		body()
		return
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=90s", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"="+t.Name())
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	reason, _, skipped := strings.Cut(string(output), "--- SKIP")
	switch {
	case child.Process == nil:
		rig.Missing(t, "a network namespace of its own", err)
	case err != nil:
		t.Errorf("%v:\n%s", err, output)
	case skipped:
		t.Skip(reason)
	}
}

// addLink makes a link that is down.
func addLink(t *testing.T, link netlink.Link) netlink.Link {
	t.Helper()
	err := netlink.LinkAdd(link)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EPERM) {
		rig.Missing(t, "a link of the type "+link.Type(), err)
	}
	rig.Must(t, err)
	added, err := netlink.LinkByName(link.Attrs().Name)
	rig.Must(t, err)
	return added
}

func addRaisedLink(t *testing.T, link netlink.Link) netlink.Link {
	t.Helper()
	added := addLink(t, link)
	rig.Must(t, netlink.LinkSetUp(added))
	return added
}

func veth(name string) netlink.Link {
	return &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name}, PeerName: name + "-peer"}
}

func macvlan(name string, parent netlink.Link) netlink.Link {
	return &netlink.Macvlan{LinkAttrs: netlink.LinkAttrs{Name: name, ParentIndex: parent.Attrs().Index}}
}

func addAddress(t *testing.T, link netlink.Link, prefix string) {
	t.Helper()
	address, err := netlink.ParseAddr(prefix)
	rig.Must(t, err)
	rig.Must(t, netlink.AddrAdd(link, address))
}

// netdevOf returns what sysfs would tell about a link.
func netdevOf(link netlink.Link, role rdma.Role) rdma.Netdev {
	attrs := link.Attrs()
	return rdma.Netdev{
		Name: attrs.Name, Index: attrs.Index, Address: attrs.HardwareAddr.String(), Role: role, LinkLayer: rdma.Ethernet,
	}
}
