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

// podFolder matches a pod's cgroup under either of kubelet's drivers. systemd's has _ for each - of the UID.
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
	dir := filepath.Join(hostRoot, "/sys/fs/cgroup")
	if _, err := os.Stat(filepath.Join(dir, "cgroup.controllers")); err != nil {
		dir = filepath.Join(dir, "rdma") // cgroup v1 has a tree for each controller
	}
	pods := map[string]map[string]usage{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // A folder can vanish during the walk.
		}
		match := podFolder.FindStringSubmatch(entry.Name())
		if match == nil {
			return nil
		}
		if uid := strings.ReplaceAll(match[1], "_", "-"); uids[uid] {
			pods[uid] = readCurrent(filepath.Join(path, "rdma.current"))
		}
		return filepath.SkipDir
	})
	return pods
}

// readCurrent reads lines such as "mlx5_0 hca_handle=1 hca_object=6". A missing file means unknown, not zero.
func readCurrent(path string) map[string]usage {
	data, _ := hostfs.ReadFile(path, 1)
	devices := map[string]usage{}
	for line := range strings.Lines(string(data)) {
		var device string
		var u usage
		if _, err := fmt.Sscanf(line, "%s hca_handle=%d hca_object=%d", &device, &u.handles, &u.objects); err == nil {
			devices[device] = u
		}
	}
	return devices
}
