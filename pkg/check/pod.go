package check

import (
	"net/netip"
	"os"
	"path/filepath"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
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
	// LockedMemory is the limit in bytes. It does not apply if MayLockMemory is set.
	LockedMemory  uint64
	MayLockMemory bool
	// Other tells that this is not the container of the calling process.
	Other bool
	// Remarks tell what cannot be known about the container. They become the first findings.
	Remarks []Finding
}

// An Interface is a netdev of the pod.
type Interface struct {
	Addresses []netip.Addr
	// Subnets are those of the addresses, in the same order.
	Subnets []netip.Prefix
	MTU     int
	IPoIB   bool
	// ClosedTCP tells that the hook has made the interface, and has closed its TCP ports.
	ClosedTCP bool
	// HidesAddress tells that an address has the label [grant.ClosedLabel], so that no program finds it by the interface's name.
	HidesAddress bool
}

// tryOpen opens one of the pod's device files, and closes it again.
func (pod Pod) tryOpen(file string) error { return pod.Open(filepath.Join(pod.Root, file)) }

func (pod Pod) hasFile(file string) bool {
	_, err := os.Stat(filepath.Join(pod.Root, file))
	return err == nil
}

// readFile returns the text of one of the pod's files, or "" if the file cannot be read.
func (pod Pod) readFile(file string) string {
	const maxMiB = 1
	text, _ := hostfs.ReadFile(filepath.Join(pod.Root, file), maxMiB)
	return string(text)
}
