// Package check tells, from inside a workload pod, whether RDMA can work there
// and what to change if not.
package check

import (
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Demands are what a job needs beyond one working port.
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

// An examination holds the facts that the checks start from. No check changes them.
type examination struct {
	Pod
	Demands
	grants grants
	// open are the devices whose uverbs file opens, whether they were granted or not.
	open []rdma.Device
	// ports are the granted ports of those devices.
	ports []*port
}

// Examine checks the pod.
func Examine(pod Pod, demands Demands) (Result, error) {
	e, findings, err := discover(pod, demands)
	if err != nil {
		return Result{}, err
	}

	choices := e.chooseAdapters()
	variables := map[string]string{}
	for _, c := range choices {
		maps.Copy(variables, c.variables)
		findings = append(findings, c.findings...)
	}
	if len(e.open) > 0 {
		findings = slices.Concat(findings,
			e.checkListsWithoutPorts(),
			e.checkConnectionManager(),
			e.checkSHARP(),
			pod.checkClosedRails(),
			e.checkImage(),
			e.checkMTUs(choices),
			pod.checkGPUDirect(),
		)
	}
	findings = slices.Concat(findings, e.checkHook(), pod.checkLockedMemory())

	shortages := e.checkDeviceCount(choices)
	verdict, passed := verdictOf(findings, shortages, demands.Strict)
	return Result{
		Passed:    passed,
		Verdict:   verdict,
		Findings:  withoutRepeats(append(findings, shortages...)),
		Devices:   e.publicDevices(),
		Variables: variables,
	}, nil
}

// discover finds the pod's grants, devices and ports.
func discover(pod Pod, demands Demands) (*examination, []Finding, error) {
	granted := grantsIn(pod.Env)
	if err := granted.checkPools(demands.Pools); err != nil {
		return nil, nil, err
	}
	host, err := pod.scan(granted)
	if err != nil {
		return nil, nil, err
	}
	findings := pod.Remarks
	if renamed, found := pod.findRenames(host, granted); found {
		findings = slices.Concat(findings, renamed.findings())
		granted = renamed.applyTo(granted)
		host, err = pod.scan(granted) // the first scan has not read the devices with new names
		if err != nil {
			return nil, nil, err
		}
	}
	open, deviceFindings := pod.openDevices(host, granted)
	ports, portFindings := pod.examinePorts(open, granted)
	e := &examination{Pod: pod, Demands: demands, grants: granted, open: open, ports: ports}
	return e, slices.Concat(findings, deviceFindings, portFindings), nil
}

// scan lists all devices, but reads only the granted ones. So another pod's stuck adapter cannot delay the check.
func (pod Pod) scan(granted grants) (rdma.Host, error) {
	return inventory.ScanSome(pod.Root, func(d rdma.Device) bool {
		return granted.allowDevice(d.Name) && hasUverbs(d)
	})
}

// only returns the elements that are wanted.
func only[S ~[]T, T any](all S, wanted func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !wanted(one) })
}
