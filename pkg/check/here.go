package check

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// Here describes the calling process.
func Here(root string) (Pod, error) {
	dir, _ := os.Getwd() // without a working folder, there is no config file to find in it
	interfaces, interfacesErr := listInterfaces()
	var limit unix.Rlimit
	limitErr := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit)
	mayLock, capabilityErr := mayLockMemory(callingProcess, limit.Cur)
	if err := errors.Join(interfacesErr, limitErr, capabilityErr); err != nil {
		return Pod{}, fmt.Errorf("examine this process: %w", err)
	}
	return Pod{
		Root:          root,
		Dir:           dir,
		Open:          openAndClose,
		Env:           variablesOf(os.Environ()),
		Interfaces:    interfaces,
		LockedMemory:  limit.Cur,
		MayLockMemory: mayLock,
	}, nil
}

// callingProcess is the PID by which a process asks the kernel about itself.
const callingProcess = 0

// mayLockMemory reports whether a process with this limit can lock any amount of memory.
func mayLockMemory(pid int, limit uint64) (bool, error) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3, Pid: int32(pid)}
	var capabilities [2]unix.CapUserData // version 3 fills two
	if err := unix.Capget(&header, &capabilities[0]); err != nil {
		return false, err
	}
	hasIPCLock := capabilities[0].Effective&(1<<unix.CAP_IPC_LOCK) != 0
	// The kernel honours IPC_LOCK only in the first user namespace.
	isExempt := hasIPCLock && isFirstNamespace("/proc/self/ns/user", firstUserNamespace)
	return isExempt || limit == unix.RLIM_INFINITY, nil
}

// The kernel's first namespaces have fixed inodes.
const (
	firstUserNamespace = 0xEFFFFFFD
	firstPIDNamespace  = 0xEFFFFFFC
)

// isFirstNamespace reports whether a file in /proc/self/ns stands for the first namespace of its kind.
func isFirstNamespace(file string, firstInode uint64) bool {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return true // a kernel without this kind of namespace has no such file
	}
	return stat.Ino == firstInode
}

// openAndClose tries a device file. It closes the file at once, since an open file keeps a driver from unloading.
func openAndClose(path string) error {
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

// variablesOf turns entries NAME=VALUE into a map.
func variablesOf(environment []string) map[string]string {
	variables := map[string]string{}
	for _, assignment := range environment {
		name, value, _ := strings.Cut(assignment, "=")
		variables[name] = value
	}
	return variables
}

// listInterfaces asks netlink once for all addresses. The standard library would ask again for each interface.
func listInterfaces() (map[string]Interface, error) {
	links, err := netlink.LinkList()
	if dumpHasFailed(err) {
		return nil, err
	}
	list, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if dumpHasFailed(err) {
		return nil, err
	}
	addresses, subnets := map[int][]netip.Addr{}, map[int][]netip.Prefix{}
	hasClosedTCP, hasHiddenAddress := map[int]bool{}, map[int]bool{}
	closed := closedAddresses()
	for _, a := range list {
		hasHiddenAddress[a.LinkIndex] = hasHiddenAddress[a.LinkIndex] || a.Label == grant.ClosedLabel
		hasClosedTCP[a.LinkIndex] = hasClosedTCP[a.LinkIndex] || slices.ContainsFunc(closed, a.IP.Equal)
		if address, ok := netip.AddrFromSlice(a.IP); ok {
			addresses[a.LinkIndex] = append(addresses[a.LinkIndex], address.Unmap())
			bits, _ := a.Mask.Size()
			subnets[a.LinkIndex] = append(subnets[a.LinkIndex], netip.PrefixFrom(address.Unmap(), bits).Masked())
		}
	}
	all := make(map[string]Interface, len(links))
	for _, link := range links {
		a := link.Attrs()
		_, isFromHook := grant.ParseInterfaceName(a.Name)
		all[a.Name] = Interface{
			Addresses: addresses[a.Index], Subnets: subnets[a.Index], MTU: a.MTU, IPoIB: a.EncapType == "infiniband",
			ClosedTCP: isFromHook && hasClosedTCP[a.Index], HidesAddress: isFromHook && hasHiddenAddress[a.Index],
		}
	}
	return all, nil
}

// closedAddresses returns those on which the hook has closed TCP.
func closedAddresses() []net.IP {
	rules, _ := netlink.RuleList(netlink.FAMILY_ALL) // a kernel without rules has no interface of the hook
	var closed []net.IP
	for _, rule := range rules {
		if rule.Priority == grant.ClosingPriority && rule.Src != nil {
			closed = append(closed, rule.Src.IP)
		}
	}
	return closed
}

// dumpHasFailed is false for a list that changed while netlink sent it. Such a list is good
// enough, and is common with hostNetwork, where the interfaces of other pods come and go.
func dumpHasFailed(err error) bool { return err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) }
