package check

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// A Pod is what a container has, apart from its view of sysfs.
type Pod struct {
	// Root is the prefix of /sys, /dev and the folders of libraries.
	Root string
	// Open tries a device file.
	Open func(path string) error
	// Granted lists the devices in the RDMA_DEVICES variables.
	Granted []string
	// Env holds the variables, and LibraryPath the folders in LD_LIBRARY_PATH.
	Env         map[string]string
	LibraryPath []string
	// Addresses are keyed by interface name.
	Addresses map[string][]netip.Addr
	// LockedMemory is the limit in bytes, unless MayLockMemory lifts it.
	LockedMemory  uint64
	MayLockMemory bool
}

// Here describes the calling process.
func Here(root string) (Pod, error) {
	var limit unix.Rlimit
	var capabilities [2]unix.CapUserData
	addresses, err := localAddresses()
	err = errors.Join(err, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit),
		unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]))
	if err != nil {
		return Pod{}, fmt.Errorf("examine this process: %w", err)
	}
	env := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return Pod{
		Env: env, LibraryPath: filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")),
		Root: root, Open: openAndClose, Granted: granted(os.Environ()), Addresses: addresses, LockedMemory: limit.Cur,
		MayLockMemory: limit.Cur == unix.RLIM_INFINITY || capabilities[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0 && !inUserNamespace(),
	}, nil
}

// inUserNamespace matters because the kernel honours IPC_LOCK only in the first one.
func inUserNamespace() bool {
	const firstNamespace = 0xEFFFFFFD // PROC_USER_INIT_INO
	var stat unix.Stat_t
	return unix.Stat("/proc/self/ns/user", &stat) == nil && stat.Ino != firstNamespace
}

// openAndClose does not hold the file, which would block a driver's unload.
func openAndClose(path string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func granted(environment []string) []string {
	var names []string
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, config.GrantPrefix) && value != "" {
			names = append(names, strings.Split(value, ",")...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func localAddresses() (map[string][]netip.Addr, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	addresses := map[string][]netip.Addr{}
	for _, i := range interfaces {
		list, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range list {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				addresses[i.Name] = append(addresses[i.Name], prefix.Addr())
			}
		}
	}
	return addresses, nil
}
