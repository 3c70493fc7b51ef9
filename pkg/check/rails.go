package check

import (
	"maps"
	"slices"
	"strings"
)

// checkClosedRails warns of the job's variables that cannot work while TCP is closed on the pod's rails.
func (pod Pod) checkClosedRails() []Finding {
	closed := only(slices.Collect(maps.Keys(pod.Interfaces)), func(name string) bool { return pod.Interfaces[name].ClosedTCP })
	if len(closed) == 0 {
		return nil
	}
	var findings []Finding
	for _, variable := range []string{"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"} {
		if value := pod.Env[variable]; namesAny(value, closed) {
			findings = append(findings, warningf(
				`%s=%s names a rail, on which TCP is closed: remove the variable, or give the pool "tcpOnRails"`, variable, value))
		}
	}
	hidesAddress := slices.ContainsFunc(closed, func(name string) bool { return pod.Interfaces[name].HidesAddress })
	if hidesAddress && pod.ucxLooksUpSubnets() {
		findings = append(findings, warningf("UCX is told to stay in each rail's subnet, and cannot find that subnet while TCP is closed there: "+
			`set UCX_IB_ROCE_SUBNET_PREFIX_LEN to the prefix length of the pod's address on the rail, or give the pool "tcpOnRails"`))
	}
	return findings
}

// namesAny reports whether a list of NCCL's form chooses one of some interfaces. Each entry is the start of a name.
func namesAny(list string, interfaces []string) bool {
	for _, start := range entriesOf(strings.TrimPrefix(list, "=")) {
		if slices.ContainsFunc(interfaces, func(name string) bool { return strings.HasPrefix(name, start) }) {
			return !strings.HasPrefix(list, "^")
		}
	}
	return false
}

// ucxLooksUpSubnets reports whether UCX will ask for the prefix length of each rail by the name of its interface.
func (pod Pod) ucxLooksUpSubnets() bool {
	isOn := slices.Contains([]string{"y", "yes", "on", "1"}, strings.ToLower(pod.Env["UCX_IB_ROCE_LOCAL_SUBNET"]))
	staysInSubnet := isOn || pod.Env["UCX_IB_ROCE_REACHABILITY_MODE"] == "local_subnet"
	return staysInSubnet && pod.Env["UCX_IB_ROCE_SUBNET_PREFIX_LEN"] == ""
}
