package rig

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// InOwnNetwork runs the body of a top-level test in a new process, which has an empty network
// namespace and may change it.
func InOwnNetwork(t *testing.T, body func()) {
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
		Missing(t, "a network namespace of its own", err)
	case err != nil:
		t.Errorf("%v:\n%s", err, output)
	case skipped:
		t.Skip(reason)
	}
}

// AddLink makes a link that is down.
func AddLink(t *testing.T, link netlink.Link) netlink.Link {
	t.Helper()
	err := netlink.LinkAdd(link)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EPERM) {
		Missing(t, "a link of the type "+link.Type(), err)
	}
	Must(t, err)
	added, err := netlink.LinkByName(link.Attrs().Name)
	Must(t, err)
	return added
}

// AddRaisedLink makes a link that is up.
func AddRaisedLink(t *testing.T, link netlink.Link) netlink.Link {
	t.Helper()
	added := AddLink(t, link)
	Must(t, netlink.LinkSetUp(added))
	return added
}

// Veth describes a veth whose other end is NAME-peer.
func Veth(name string) netlink.Link {
	return &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name}, PeerName: name + "-peer"}
}

// AddAddress takes an address with its prefix length.
func AddAddress(t *testing.T, link netlink.Link, prefix string) {
	t.Helper()
	address, err := netlink.ParseAddr(prefix)
	Must(t, err)
	Must(t, netlink.AddrAdd(link, address))
}
