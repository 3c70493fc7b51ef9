// Package check tells, from inside a workload pod, whether RDMA can work there
// and what to change if not.
package check

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Level is the weight of a finding.
type Level string

// The levels. RDMA cannot work if any finding is a Failure.
const (
	OK      Level = "ok"
	Warning Level = "warn"
	Failure Level = "FAIL"
)

// A Finding is one fact about the pod and, unless it is OK, the fix.
type Finding struct {
	Level Level
	Text  string
}

// Run examines the pod.
func Run(pod Pod) ([]Finding, error) {
	host, err := rdma.Scan(pod.Root)
	if err != nil {
		return nil, err
	}
	open, findings := pod.openDevices(host.Devices)
	if len(open) == 0 {
		return append(findings, noDevice(host), pod.lockedMemory()), nil
	}
	var ports []Finding
	for _, d := range open {
		for _, port := range d.Ports {
			ports = append(ports, pod.port(d, port))
		}
	}
	// One port that works is enough: some are not meant to be cabled.
	if slices.ContainsFunc(ports, func(f Finding) bool { return f.Level != Failure }) {
		for i := range ports {
			if ports[i].Level == Failure {
				ports[i].Level = Warning
			}
		}
	}
	return append(append(findings, ports...), pod.connectionManager(), pod.lockedMemory()), nil
}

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
		open, names = append(open, d), append(names, d.Name)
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

func (pod Pod) port(d rdma.Device, port rdma.Port) Finding {
	state := d.Name + " " + port.String()
	if port.State != rdma.Active {
		return Finding{Failure, state}
	}
	if !d.NeedsGID(pod.Root, port) {
		return Finding{OK, state}
	}
	// The table also lists the addresses of the host and of other pods.
	gids := slices.DeleteFunc(d.GIDs(pod.Root, port.Number), func(g rdma.GID) bool {
		return !slices.Contains(pod.Addresses[g.Netdev], g.Address)
	})
	if len(gids) == 0 {
		return Finding{Failure, state + ", but has no usable GID: RoCE needs an interface of that adapter, with an address, in this pod: " +
			"add a macvlan or ipvlan network on it, or use hostNetwork. If the pod has one, the port's GID table may be full"}
	}
	best := slices.MaxFunc(gids, func(a, b rdma.GID) int { return rank(a) - rank(b) })
	text := fmt.Sprintf("%s, with GID index %d: %s on %s, %s", state, best.Index, best.Address, best.Netdev, best.Type)
	if isLinkLocal(best.Address) {
		return Finding{Warning, text + ": that is link-local, so give " + best.Netdev + " an IP address"}
	}
	return Finding{OK, text}
}

func isLinkLocal(address netip.Addr) bool { return address.Is6() && address.IsLinkLocalUnicast() }

// rank prefers a routable address, then RoCE v2.
func rank(g rdma.GID) int {
	score := 0
	if !isLinkLocal(g.Address) {
		score += 2
	}
	if g.Type == "RoCE v2" {
		score++
	}
	return score
}

func (pod Pod) connectionManager() Finding {
	if err := pod.Open(filepath.Join(pod.Root, "/dev/infiniband/rdma_cm")); err != nil {
		return Finding{Warning, fmt.Sprintf(`rdma_cm does not open: %v: plain verbs work, but rping, NVMe-oF and much of UCX do not: `+
			`run "modprobe rdma_ucm" on the host, and keep "rdma_cm" in the pool's deviceFiles`, err)}
	}
	return Finding{OK, "rdma_cm opens"}
}

func (pod Pod) lockedMemory() Finding {
	// Runtimes default to 64 KiB, 8 MiB or 64 MiB, none of which holds a real job's buffers.
	const tooLow = 64 << 20
	const fix = "set LimitMEMLOCK=infinity in the container runtime's systemd unit, or run as root with the capability IPC_LOCK"
	switch {
	case pod.MayLockMemory:
		return Finding{OK, "locked memory is unlimited"}
	case pod.LockedMemory <= tooLow:
		return Finding{Failure, fmt.Sprintf("locked memory is limited to %d KiB, so registering memory fails and NCCL falls back to TCP: %s",
			pod.LockedMemory>>10, fix)}
	}
	return Finding{Warning, fmt.Sprintf("locked memory is limited to %d MiB: if the job registers more, %s", pod.LockedMemory>>20, fix)}
}
