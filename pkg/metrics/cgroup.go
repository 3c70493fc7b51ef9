package metrics

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// usage is what a pod has open on one adapter.
type usage struct {
	// handles are open contexts, and objects are protection domains, queues and memory regions together.
	handles, objects int
}

// podFolder matches the name of a pod's cgroup, and captures the pod's UID. It fits both of kubelet's
// cgroup drivers. The systemd driver writes _ for each - of the UID.
var podFolder = regexp.MustCompile(`^(?:.*-)?pod([0-9a-f_-]+?)(?:\.slice)?$`)

// readUsage returns the usage of the holders' pods, by UID and by device, from the rdma cgroup.
// It searches the tree, since the QoS class and kubelet's cgroupRoot move a pod's folder.
func readUsage(hostRoot string, running holders.List) map[string]map[string]usage {
	uids := map[string]bool{}
	for _, h := range running.Holders {
		uids[h.Pod.UID] = true
	}
	if len(uids) == 0 {
		return nil
	}
	pods := map[string]map[string]usage{}
	_ = filepath.WalkDir(cgroupTree(hostRoot), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // A folder can vanish during the walk.
		}
		match := podFolder.FindStringSubmatch(entry.Name())
		if match == nil {
			return nil
		}
		uid := strings.ReplaceAll(match[1], "_", "-")
		if uids[uid] {
			pods[uid] = readCurrent(filepath.Join(path, "rdma.current"))
		}
		return filepath.SkipDir
	})
	return pods
}

// cgroupTree returns the root of the cgroups that have the rdma controller.
func cgroupTree(hostRoot string) string {
	root := filepath.Join(hostRoot, "/sys/fs/cgroup")
	if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err != nil {
		return filepath.Join(root, "rdma") // cgroup v1 has a tree for each controller
	}
	return root
}

// readCurrent reads lines such as "mlx5_0 hca_handle=1 hca_object=6". A missing file means unknown, not zero.
func readCurrent(path string) map[string]usage {
	data, _ := hostfs.ReadFile(path, 1)
	devices := map[string]usage{}
	for line := range strings.Lines(string(data)) {
		var device string
		var u usage
		_, err := fmt.Sscanf(line, "%s hca_handle=%d hca_object=%d", &device, &u.handles, &u.objects)
		if err == nil {
			devices[device] = u
		}
	}
	return devices
}
