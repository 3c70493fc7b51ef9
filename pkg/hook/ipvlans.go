package hook

// The kernel tells a parent's mode only through one of its ipvlans, and a new ipvlan always sets
// that mode. So the hook must find another ipvlan first, in whichever network namespace that is.

import (
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// findIPVLANs returns the settings of each of these links of the host that has an ipvlan, by its index.
func findIPVLANs(host netns.NsHandle, parents []int) map[int]ipvlanSettings {
	found := map[int]ipvlanSettings{}
	for path := range networkNamespaces() {
		for _, child := range childrenOfHost(path, host) {
			if slices.Contains(parents, child.ParentIndex) {
				found[child.ParentIndex] = ipvlanSettings{mode: ipvlanMode(child.Mode), flags: uint16(child.Flag)}
			}
		}
		if len(found) == len(parents) {
			break
		}
	}
	return found
}

// childrenOfHost returns the ipvlans in a namespace whose parents are links of the host.
// A namespace that cannot be read has none, since pods end all the time.
func childrenOfHost(path string, host netns.NsHandle) []*netlink.IPVlan {
	namespace, err := netns.GetFromPath(path)
	if err != nil {
		return nil
	}
	defer namespace.Close()
	handle, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE)
	if err != nil {
		return nil
	}
	defer handle.Close()

	var children []*netlink.IPVlan
	links, _ := handle.LinkList()
	for _, l := range links {
		child, isIPVLAN := l.(*netlink.IPVlan)
		if !isIPVLAN {
			continue
		}
		// A link names its parent's namespace by an ID. It has none if the parent is in the link's own namespace.
		parentIsInHost := namespace.Equal(host)
		if child.NetNsID >= 0 {
			idOfHost, err := handle.GetNetNsIdByFd(int(host))
			parentIsInHost = err == nil && idOfHost == child.NetNsID
		}
		if parentIsInHost {
			children = append(children, child)
		}
	}
	return children
}

// networkNamespaces yields one path for each network namespace that is mounted, or that a process is in.
// The mounted ones come first. They are those of the pods, and are quick to list.
func networkNamespaces() iter.Seq[string] {
	return func(yield func(string) bool) {
		seen := map[uint64]bool{}
		for _, list := range []func() []string{mountedNamespaces, namespacesOfProcesses} {
			for _, path := range list() {
				var stat unix.Stat_t
				if unix.Stat(path, &stat) != nil || seen[stat.Ino] {
					continue
				}
				seen[stat.Ino] = true
				if !yield(path) {
					return
				}
			}
		}
	}
}

func mountedNamespaces() []string {
	const rootField, mountPointField = 3, 4
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // the processes still show the namespace of each running pod
	var paths []string
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		if len(fields) > mountPointField && strings.HasPrefix(fields[rootField], "net:[") {
			paths = append(paths, fields[mountPointField])
		}
	}
	return paths
}

func namespacesOfProcesses() []string {
	entries, _ := os.ReadDir("/proc")
	var paths []string
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil {
			paths = append(paths, "/proc/"+entry.Name()+"/ns/net")
		}
	}
	return paths
}
