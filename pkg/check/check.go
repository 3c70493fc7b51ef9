// Package check tells, from inside a workload pod, whether RDMA can work there
// and what to change if not.
package check

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/linkrate"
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
	Level Level  `json:"level"`
	Text  string `json:"text"`
}

// Demands go beyond one working port.
type Demands struct {
	// Strict makes a warning fail the check.
	Strict bool
	// Devices is the least number of working devices.
	Devices int
	// Presets name the libraries whose variables are wanted.
	Presets []string
}

// A Result is the outcome of a check, in its public JSON form.
type Result struct {
	Passed   bool      `json:"passed"`
	Verdict  string    `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Devices are those that open.
	Devices   []Device          `json:"devices"`
	Variables map[string]string `json:"variables,omitempty"`
}

// A Device works if one of its ports does.
type Device struct {
	Name string `json:"name"`
	// Granted is true for every device of a pod that has no list of its grants.
	Granted bool   `json:"granted"`
	Working bool   `json:"working"`
	Ports   []Port `json:"ports"`
}

// NoGID is the GID index of a port that is not RoCE, or that has none in this pod.
const NoGID = -1

// A Port works if it is ACTIVE and, for RoCE, has a GID in this pod.
type Port struct {
	Number   int     `json:"number"`
	State    string  `json:"state"`
	RateGbps float64 `json:"rateGbps"`
	GIDIndex int     `json:"gidIndex"`
	Working  bool    `json:"working"`

	port rdma.Port
}

// Run is [Examine] with no demands.
func Run(pod Pod) ([]Finding, error) {
	result, err := Examine(pod, Demands{})
	return result.Findings, err
}

// Examine checks the pod.
func Examine(pod Pod, demands Demands) (Result, error) {
	if pod.Open == nil {
		pod.Open = openAndClose
	}
	host, err := rdma.Scan(pod.Root)
	if err != nil {
		return Result{}, err
	}
	open, findings := pod.openDevices(host.Devices)
	r := Result{Findings: findings, Devices: []Device{}}
	if len(open) == 0 {
		r.add(noDevice(host))
	} else {
		r.addPorts(pod, open)
		for _, message := range linkrate.Slower(open) {
			r.add(Finding{Warning, message})
		}
		r.add(pod.providers(open)...)
		r.add(pod.connectionManager())
	}
	r.add(pod.lockedMemory())
	r.Variables, findings = pod.variables(demands.Presets, r.Devices)
	r.add(findings...)
	r.judge(demands)
	return r, nil
}

func (r *Result) add(findings ...Finding) { r.Findings = append(r.Findings, findings...) }

func (r *Result) has(level Level) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Level == level })
}

func (r *Result) addPorts(pod Pod, open []rdma.Device) {
	var findings []Finding
	for _, d := range open {
		device := Device{Name: d.Name, Granted: len(pod.Granted) == 0 || slices.Contains(pod.Granted, d.Name)}
		for _, port := range d.Ports {
			finding, gidIndex := pod.port(d, port)
			working := finding.Level != Failure
			device.Ports = append(device.Ports, Port{port.Number, string(port.State), port.RateGbps, gidIndex, working, port})
			device.Working = device.Working || working
			findings = append(findings, finding)
		}
		r.Devices = append(r.Devices, device)
	}
	// One port that works is enough: some are not meant to be cabled.
	anyWorks := slices.ContainsFunc(r.Devices, func(d Device) bool { return d.Working })
	for _, finding := range findings {
		if anyWorks && finding.Level == Failure {
			finding.Level = Warning
		}
		r.add(finding)
	}
}

func (r *Result) judge(demands Demands) {
	working := 0
	for _, d := range r.Devices {
		if d.Working && d.Granted {
			working++
		}
	}
	impossible := r.has(Failure)
	if working < demands.Devices {
		r.add(Finding{Failure, fmt.Sprintf("working devices: %d, expected: %d: see the warnings above, and what the container requests", working, demands.Devices)})
	}
	switch {
	case impossible:
		r.Verdict = "RDMA cannot work here."
	case working < demands.Devices:
		r.Verdict = "RDMA has too few devices here."
	case demands.Strict && r.has(Warning):
		r.Verdict = "RDMA has warnings here, which --strict does not allow."
	default:
		r.Verdict = "RDMA can work here."
		r.Passed = true
	}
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

func (pod Pod) lockedMemory() Finding {
	// Runtimes default to 64 KiB, 8 MiB or 64 MiB, none of which holds a real job's buffers.
	const tooLow = 64 << 20
	const fix = "set LimitMEMLOCK=infinity in the container runtime's systemd unit, or run as root with the capability IPC_LOCK, outside a user namespace"
	switch {
	case pod.MayLockMemory:
		return Finding{OK, "locked memory is unlimited"}
	case pod.LockedMemory <= tooLow:
		return Finding{Failure, fmt.Sprintf("locked memory is limited to %d KiB, so registering memory fails and NCCL falls back to TCP: %s",
			pod.LockedMemory>>10, fix)}
	}
	return Finding{Warning, fmt.Sprintf("locked memory is limited to %d MiB: if the job registers more, %s", pod.LockedMemory>>20, fix)}
}
