package check

import "github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"

// A Result is the outcome of a check, in its public JSON form.
type Result struct {
	Passed   bool      `json:"passed"`
	Verdict  string    `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Devices are those that open. Only a granted device has its ports.
	Devices []Device `json:"devices"`
	// Variables are those that exec sets for the job.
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

// NoGID is the GID index of a port that is not RoCE, or that has no GID in this pod.
const NoGID = -1

// A Port works if it is ACTIVE and, on Ethernet, has an address that the pod can use.
type Port struct {
	Number   int     `json:"number"`
	State    string  `json:"state"`
	RateGbps float64 `json:"rateGbps"`
	GIDIndex int     `json:"gidIndex"`
	Working  bool    `json:"working"`
}

// publicDevices describes the devices that open. No list is nil, so that the JSON has no null.
func (e *examination) publicDevices() []Device {
	devices := []Device{}
	for _, d := range e.open {
		device := Device{Name: d.Name, Granted: e.grants.allowDevice(d.Name), Ports: []Port{}}
		for _, p := range e.ports {
			if p.device.Name == d.Name {
				device.Ports = append(device.Ports, p.public())
				device.Working = device.Working || p.works
			}
		}
		devices = append(devices, device)
	}
	return devices
}

func (p *port) public() Port {
	public := Port{Number: p.Number, State: string(p.State), RateGbps: p.RateGbps, GIDIndex: NoGID, Working: p.works}
	if p.hasGID() {
		public.GIDIndex = p.bestGID().Index
	}
	return public
}

// checkDeviceCount returns a failure if a library has fewer working devices than the job
// demands, and one for each pool that has given fewer adapters than the container asked for.
func (e *examination) checkDeviceCount(choices []choice) []Finding {
	var shortages []Finding
	if working := fewestWorkingDevices(choices); working < e.LeastDevices {
		shortages = append(shortages, failuref(
			"working devices: %d, expected: %d: see the warnings above, and what the container requests",
			working, e.LeastDevices))
	}
	for _, g := range e.grants {
		if g.Requested > 0 {
			shortages = append(shortages, failuref("the container asked for %d adapters, and %s has only %s, "+
				"since the node had lost adapters when the pod was admitted: "+
				"delete the pod. The pool's health.minActiveDevices keeps pods away from such a node",
				g.Requested, config.GrantPrefix+g.Pool, someOf(g.Devices)))
		}
	}
	return shortages
}

func fewestWorkingDevices(choices []choice) int {
	if len(choices) == 0 {
		return 0
	}
	fewest := choices[0].workingDevices
	for _, c := range choices {
		fewest = min(fewest, c.workingDevices)
	}
	return fewest
}

// verdictOf sums up the check. shortages are the failures which say only that there are too few devices.
func verdictOf(findings, shortages []Finding, strict bool) (verdict string, passed bool) {
	switch {
	case hasLevel(findings, Failure):
		return "RDMA cannot work here.", false
	case len(shortages) > 0:
		return "RDMA has too few devices here.", false
	case strict && hasLevel(findings, Warning):
		return "RDMA has warnings here, which --strict does not allow.", false
	}
	return "RDMA can work here.", true
}
