package check

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// openDevices goes by device files, since sysfs shows every device of the host.
func (pod Pod) openDevices(devices []rdma.Device) (open []rdma.Device, findings []Finding) {
	var names, extra []string
	for _, d := range devices {
		i := slices.IndexFunc(d.Files, func(f rdma.File) bool { return f.Kind == rdma.Uverbs })
		if i < 0 {
			continue
		}
		if err := pod.Open(filepath.Join(pod.Root, d.Files[i].Path)); err != nil {
			findings = append(findings, Finding{Warning, fmt.Sprintf("%s does not open: %v: %s", d.Name, err, openAdvice(err))})
			continue
		}
		open = append(open, d)
		names = append(names, d.Name)
		if len(pod.Granted) > 0 && !slices.Contains(pod.Granted, d.Name) {
			extra = append(extra, d.Name)
		}
	}
	if len(open) > 0 {
		findings = append(findings, Finding{OK, "devices that open: " + strings.Join(names, ", ")})
	}
	if len(extra) > 0 {
		findings = append(findings, Finding{Warning, "open, but not granted: " + strings.Join(extra, ", ") +
			": is the pod privileged, or does the GPU plugin run with MOFED_ENABLED? Either undoes per-device grants"})
	}
	for _, name := range pod.Granted {
		if !slices.Contains(names, name) {
			findings = append(findings, Finding{Warning, name +
				" was granted, but does not open: if it was renamed or its driver reloaded since, recreate the pod"})
		}
	}
	return open, findings
}

func openAdvice(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return "request an RDMA resource, as a mount of /dev/infiniband is not enough; if the container has, give the file mode 0666 on the host"
	}
	return "its driver may have been reloaded: recreate the pod"
}

func noDevice(host rdma.Host) Finding {
	if len(host.Devices) == 0 {
		return Finding{Failure, `no RDMA device is visible in /sys/class/infiniband: schedule the pod on a node that has one by requesting ` +
			`an RDMA resource, and on that node check that "rdma system" says "netns shared"`}
	}
	return Finding{Failure, `no RDMA device opens in this container: request one in its resources.limits, such as "rdma/ib: 1"`}
}

func (pod Pod) connectionManager() Finding {
	if err := pod.Open(filepath.Join(pod.Root, "/dev/infiniband/rdma_cm")); err != nil {
		return Finding{Warning, fmt.Sprintf(`rdma_cm does not open: %v: plain verbs work, but rping, NVMe-oF and much of UCX do not: `+
			`run "modprobe rdma_ucm" on the host, and keep "rdma_cm" in the pool's deviceFiles`, err)}
	}
	return Finding{OK, "rdma_cm opens"}
}

// sharp warns if the job turns SHARP on, and no umad file opens.
func (pod Pod) sharp(open []rdma.Device) []Finding {
	for _, d := range open {
		if slices.ContainsFunc(d.Files, func(f rdma.File) bool { return f.Kind == rdma.Umad && pod.Open(filepath.Join(pod.Root, f.Path)) == nil }) {
			return nil
		}
	}
	for _, name := range []string{"NCCL_COLLNET_ENABLE", "HCOLL_ENABLE_SHARP", "SHARP_COLL_ENABLE_SAT"} {
		if value := pod.Env[name]; value != "" && value != "0" {
			return []Finding{{Warning, name + ` turns SHARP on, but no umad file opens, so the job may go on more slowly without SHARP: ` +
				`request a pool that has "umad" in its deviceFiles, and run as root`}}
		}
	}
	return nil
}
