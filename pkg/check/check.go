// Package check tells, from inside a workload pod, whether RDMA can work there
// and what to change if not.
package check

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Level is the weight of a finding.
type Level string

// The levels. RDMA cannot work if any finding is a Failure.
const (
	OK Level = "ok"
	// A Note is about something that many jobs do not need.
	Note    Level = "note"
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
	// LeastDevices is the number of working devices that each library needs.
	LeastDevices int
	// Presets name the libraries whose variables are wanted.
	Presets []string
	// Pools, if any, are those whose adapters the libraries are to use.
	Pools []string
}

// A Result is the outcome of a check, in its public JSON form.
type Result struct {
	Passed   bool      `json:"passed"`
	Verdict  string    `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Devices are those that open. Only a granted one has its ports.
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

// A Port works if it is ACTIVE and, on Ethernet, has an address that the pod can use.
type Port struct {
	Number   int     `json:"number"`
	State    string  `json:"state"`
	RateGbps float64 `json:"rateGbps"`
	GIDIndex int     `json:"gidIndex"`
	Working  bool    `json:"working"`
}

// An examination is one run of the check.
type examination struct {
	Pod
	Demands
	Result
	grants []grant
	// open are the devices that open, and ports those of their ports that were granted.
	open  []rdma.Device
	ports []*port
	// rails holds, for each library, the ports that it will use.
	rails [][]*port
}

// Examine checks the pod.
func Examine(pod Pod, demands Demands) (Result, error) {
	e := &examination{Pod: pod, Demands: demands, grants: grantsIn(pod.Env)}
	e.Result = Result{Devices: []Device{}, Variables: map[string]string{}}
	if err := e.checkPools(); err != nil {
		return Result{}, err
	}
	e.Findings = slices.Clone(pod.Remarks)
	host, err := e.scan()
	if err == nil && e.followRenames(host) {
		host, err = e.scan()
	}
	if err != nil {
		return Result{}, err
	}
	e.openDevices(host)
	e.examinePorts()
	working := e.chooseAdapters()
	if len(e.open) > 0 {
		e.connectionManager()
		e.sharp()
		e.image()
		e.mtus()
		e.gpuDirect()
	}
	e.lockedMemory()
	e.giveVerdict(working)
	return e.Result, nil
}

// scan reads only the granted devices, so that another pod's stuck adapter cannot hold it up.
func (e *examination) scan() (rdma.Host, error) {
	return inventory.ScanSome(e.Root, func(d rdma.Device) bool { return e.mayUse(d.Name) && uverbsOf(d) != "" })
}

// say leaves out what has been said, as for another library.
func (e *examination) say(level Level, text string) {
	if f := (Finding{level, text}); !slices.Contains(e.Findings, f) {
		e.Findings = append(e.Findings, f)
	}
}

func (e *examination) has(level Level) bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Level == level })
}

func (e *examination) giveVerdict(working int) {
	impossible := e.has(Failure)
	if working < e.LeastDevices {
		e.say(Failure, fmt.Sprintf("working devices: %d, expected: %d: see the warnings above, and what the container requests", working, e.LeastDevices))
	}
	for _, g := range e.grants {
		if g.requested > 0 {
			e.say(Failure, fmt.Sprintf("the container asked for %d adapters, and %s has only %s, since the node had lost adapters when the pod was admitted: "+
				"delete the pod. The pool's health.minActiveDevices keeps pods away from such a node",
				g.requested, config.GrantPrefix+g.pool, wording.Join(g.devices, ", ", shown)))
		}
	}
	switch {
	case impossible:
		e.Verdict = "RDMA cannot work here."
	case e.has(Failure):
		e.Verdict = "RDMA has too few devices here."
	case e.Strict && e.has(Warning):
		e.Verdict = "RDMA has warnings here, which --strict does not allow."
	default:
		e.Verdict = "RDMA can work here."
		e.Passed = true
	}
}
