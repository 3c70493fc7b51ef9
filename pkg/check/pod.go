package check

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A Pod is what a container has, apart from its view of sysfs.
type Pod struct {
	// Root is the prefix of all its files, and Dir its working folder.
	Root, Dir string
	// Open tries a device file.
	Open func(path string) error
	Env  map[string]string
	// Interfaces are keyed by name.
	Interfaces map[string]Interface
	// LockedMemory is the limit in bytes, unless MayLockMemory lifts it.
	LockedMemory  uint64
	MayLockMemory bool
	// Other tells that it is not the calling process's container.
	Other bool
	// Remarks tell what cannot be known of it.
	Remarks []Finding
}

// An Interface is a netdev of the pod.
type Interface struct {
	Addresses []netip.Addr
	MTU       int
	IPoIB     bool
}

// Here describes the calling process.
func Here(root string) (Pod, error) {
	pod := Pod{Root: root, Open: openAndClose, Env: variablesOf(os.Environ())}
	pod.Dir, _ = os.Getwd() // without one it has no config file there
	var limit unix.Rlimit
	limitErr := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit)
	var err error
	pod.Interfaces, err = interfaces()
	if err = errors.Join(err, limitErr, pod.setLimit(0, limit.Cur)); err != nil {
		return Pod{}, fmt.Errorf("examine this process: %w", err)
	}
	return pod, nil
}

// setLimit takes 0 for the calling process.
func (pod *Pod) setLimit(pid int, limit uint64) error {
	var capabilities [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(pid)}, &capabilities[0]) //nolint:gosec // A PID has 22 bits.
	// The kernel honours IPC_LOCK only in the first user namespace.
	lifted := capabilities[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0 && inFirstNamespace("user", firstUserNamespace)
	pod.LockedMemory, pod.MayLockMemory = limit, lifted || limit == unix.RLIM_INFINITY
	return err
}

// The kernel's first namespaces have fixed inodes.
const (
	firstUserNamespace = 0xEFFFFFFD
	firstPIDNamespace  = 0xEFFFFFFC
)

func inFirstNamespace(kind string, inode uint64) bool {
	var stat unix.Stat_t
	return unix.Stat("/proc/self/ns/"+kind, &stat) != nil || stat.Ino == inode
}

// openAndClose does not hold the file, which would block a driver's unload.
func openAndClose(path string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func variablesOf(environment []string) map[string]string {
	variables := map[string]string{}
	for _, assignment := range environment {
		name, value, _ := strings.Cut(assignment, "=")
		variables[name] = value
	}
	return variables
}

// interfaces asks for all addresses at once. The standard library would do so for each interface.
func interfaces() (map[string]Interface, error) {
	links, linkErr := netlink.LinkList()
	list, addressErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	for _, err := range []error{linkErr, addressErr} {
		if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) { // pods come and go in the host's network
			return nil, err
		}
	}
	addresses := map[int][]netip.Addr{}
	for _, a := range list {
		if address, ok := netip.AddrFromSlice(a.IP); ok {
			addresses[a.LinkIndex] = append(addresses[a.LinkIndex], address.Unmap())
		}
	}
	all := make(map[string]Interface, len(links))
	for _, link := range links {
		a := link.Attrs()
		all[a.Name] = Interface{addresses[a.Index], a.MTU, a.EncapType == "infiniband"}
	}
	return all, nil
}
