package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// insideVariable holds the folder that becomes the root of the namespaces.
const insideVariable = "BENCH_ROOT"

// enterNamespaces runs this program again, with mounts, a network and processes of its own.
func enterNamespaces() error {
	root, err := os.MkdirTemp("", "rdma-bench-")
	if err != nil {
		return err
	}
	defer os.Remove(root)
	self := exec.Command("/proc/self/exe", os.Args[1:]...) //nolint:noctx // It runs to its end.
	self.Stdout, self.Stderr, self.Env = os.Stdout, os.Stderr, append(os.Environ(), insideVariable+"="+root)
	self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID, Pdeathsig: unix.SIGKILL}
	if os.Getuid() != 0 {
		self.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		self.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		self.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := self.Start(); err != nil {
		return fmt.Errorf("missing: root, or unprivileged user namespaces: %w", err)
	}
	return self.Wait()
}

// mountHost moves into an empty root in memory, and returns where the binaries are there.
// They must be static.
func mountHost(binaries []string) (inside []string, err error) {
	root := os.Getenv(insideVariable)
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Mount("host", root, "tmpfs", 0, "nr_inodes=0")); err != nil {
		return nil, fmt.Errorf("mount: %w", err)
	}
	host := fakehost.New(root)
	host.UseNetlink()
	host.Mkdir("/proc")
	host.Write("/usr/share/hwdata/pci.ids", "15b3  Mellanox Technologies") // a peer may insist on one
	bind := func(from, to string) error {
		host.Write(to, "")
		return unix.Mount(from, host.Path(to), "", unix.MS_BIND, "")
	}
	err = errors.Join(unix.Mount("proc", host.Path("/proc"), "proc", 0, ""), bind(os.DevNull, os.DevNull))
	err = errors.Join(err, bind(filepath.Join(filepath.Dir(binaries[0]), filepath.Base(draBinary)), draBinary), netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}))
	for i, binary := range binaries {
		inside = append(inside, "/bin/plugin"+strconv.Itoa(i))
		if failure := bind(binary, inside[i]); failure != nil {
			return nil, fmt.Errorf("%s: %w", binary, failure)
		}
	}
	return inside, errors.Join(err, unix.Chroot(root), os.Chdir("/"))
}

// newHost replaces the host by one with n adapters, each with a real link that is up.
func newHost(n int) (*fakehost.Host, error) {
	links, err := netlink.LinkList()
	if err != nil {
		return nil, err
	}
	for _, dir := range []string{"/sys", "/dev/infiniband", "/var"} {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	host := fakehost.New("/")
	host.UseNetlink()
	host.Add(fakehost.GPUNode(n)...)
	for i := range n {
		name := "ib" + strconv.Itoa(i)
		if i >= len(links)/2 { // the links of earlier hosts stay, with their peers
			err = errors.Join(err, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name, Flags: unix.IFF_UP}, PeerName: name + "p"}))
		}
		link, failure := netlink.LinkByName(name)
		if err = errors.Join(err, failure); err != nil {
			return nil, fmt.Errorf("make the link %s: %w", name, err)
		}
		index := strconv.Itoa(link.Attrs().Index)
		for file, value := range map[string]string{"ifindex": index, "iflink": index, "address": link.Attrs().HardwareAddr.String()} {
			host.Write(filepath.Join(host.NetdevDir(name), file), value)
		}
	}
	return host, nil
}
