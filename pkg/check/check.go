// Package check tells, from inside a workload pod, whether RDMA can work there
// and what to change if not.
package check

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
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

// Examine checks the pod.
func Examine(pod Pod, demands Demands) (Result, error) {
	host, err := inventory.Scan(pod.Root, nil)
	if err != nil {
		return Result{}, err
	}
	open, findings := pod.openDevices(host.Devices)
	r := Result{Findings: findings, Devices: []Device{}}
	if len(open) == 0 {
		r.add(noDevice(host))
	} else {
		r.addPorts(pod, open)
		for _, message := range rdma.SlowerPorts(open) {
			r.add(Finding{Warning, message})
		}
		r.add(pod.providers(open)...)
		r.add(pod.connectionManager())
		r.add(pod.sharp(open)...)
	}
	r.add(pod.lockedMemory())
	r.Variables, findings = pod.variables(demands.Presets, r.Devices)
	r.add(findings...)
	r.giveVerdict(demands)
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
	// It must be a granted one, unless none of those opens, as after a rename.
	anyGranted := slices.ContainsFunc(r.Devices, func(d Device) bool { return d.Granted })
	anyWorks := slices.ContainsFunc(r.Devices, func(d Device) bool { return d.Working && (d.Granted || !anyGranted) })
	for _, finding := range findings {
		if anyWorks && finding.Level == Failure {
			finding.Level = Warning
		}
		r.add(finding)
	}
}

func (r *Result) giveVerdict(demands Demands) {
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
