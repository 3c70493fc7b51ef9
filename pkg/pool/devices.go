package pool

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// deviceProblems returns the problems of the members, and of the devices that should be members.
// devices holds, by key, each device that the pool has or has had.
func (b builder) deviceProblems(s selection, devices map[string]deviceMemory, firstAddresses map[string]netip.Addr) []DeviceProblem {
	if !b.isScanned() {
		return nil
	}
	var problems []DeviceProblem
	for _, m := range s.members {
		problems = append(problems, problemsOfMember(m, devices[m.Device.Key], firstAddresses)...)
	}
	problems = slices.Concat(problems, b.problemsOfOutsiders(s.verdicts, devices), b.lostDevices(devices))
	slices.SortStableFunc(problems, func(x, y DeviceProblem) int {
		return rdma.CompareNames(x.Device+" "+x.Subject, y.Device+" "+y.Subject)
	})
	return problems
}

func problemsOfMember(m Member, r deviceMemory, firstAddresses map[string]netip.Addr) []DeviceProblem {
	var problems []DeviceProblem
	// A member that has one of these problems still works, so minActiveDevices counts it.
	addOptional := func(found []Problem) {
		for _, problem := range found {
			p := DeviceProblem{Problem: problem, Device: m.Device.Name, Needed: true, isOptional: true}
			if !slices.Contains(problems, p) { // the ports of a device share its PCIe link
				problems = append(problems, p)
			}
		}
	}
	addOptional(renumberedParents(m, firstAddresses))
	if m.Problem.Exists() {
		problems = append(problems, DeviceProblem{Problem: m.Problem, Device: m.Device.Name, Needed: isNeeded(m, r)})
	}
	for _, port := range m.Ports {
		addOptional(degradations(m.Device, port))
	}
	return problems
}

// isNeeded reports whether a member's problem makes the pool serve less than it should.
// A port that is down does so only if it is meant to have a cable, and its grace period is over.
func isNeeded(m Member, r deviceMemory) bool {
	if m.Problem.Cause != Down {
		return true
	}
	isInBond := len(m.Device.BondLinks(m.Ports[0])) > 0
	shouldHaveCable := r.Worked || isInBond
	return shouldHaveCable && r.GraceSince.IsZero()
}

// problemsOfOutsiders covers the devices of the host that are withheld, or that the selectors no longer match.
func (b builder) problemsOfOutsiders(verdicts []Verdict, devices map[string]deviceMemory) []DeviceProblem {
	var problems []DeviceProblem
	for i, d := range b.in.Host.Devices {
		verdict, name := verdicts[i], wording.Valid(d.Name)
		if verdict.Problem.Exists() {
			problems = append(problems, DeviceProblem{Problem: verdict.Problem, Device: name, Needed: true})
			continue
		}
		_, wasMember := devices[d.Key]
		if wasMember && !verdict.In && !b.in.Host.Exclusive {
			problems = append(problems, DeviceProblem{
				Problem:    Problem{Cause: Left, Subject: d.Key, Fact: name + " has left the pool: " + verdict.Reason},
				Device:     name,
				Needed:     d.Kind == rdma.PF, // a VF or an SF is meant to go into a pod
				isOptional: true,
			})
		}
	}
	return problems
}

// lostDevices covers the former members that are gone from the host.
func (b builder) lostDevices(devices map[string]deviceMemory) []DeviceProblem {
	keysOnHost := make(map[string]bool, len(b.in.Host.Devices))
	namesOnHost := make(map[string]bool, len(b.in.Host.Devices))
	for _, d := range b.in.Host.Devices {
		keysOnHost[d.Key], namesOnHost[d.Name] = true, true
	}
	var problems []DeviceProblem
	for key, r := range devices {
		if keysOnHost[key] {
			continue
		}
		lost := DeviceProblem{Device: r.Name, Needed: true, Problem: Problem{
			Cause: Lost, Subject: key,
			Fact: fmt.Sprintf("%s (%s) is lost: it is gone from the host", r.Name, key),
			Fix:  "see dmesg, or send the plugin SIGHUP if it was removed on purpose",
		}}
		if namesOnHost[r.Name] {
			lost.Device = key
		}
		problems = append(problems, lost)
	}
	return problems
}
