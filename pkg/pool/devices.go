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
		problems = append(problems, optional(m.Device, b.renumberedParents(m, firstAddresses))...)
		if m.Problem.Exists() {
			problems = append(problems, DeviceProblem{Problem: m.Problem, Device: m.Device.Name})
		}
	}
	for _, m := range slices.Concat(s.members, s.withheld.faulty) {
		problems = append(problems, optional(m.Device, b.partialFaults(m))...)
	}
	problems = slices.Concat(problems, b.problemsOfOutsiders(s.verdicts, devices), b.lostDevices(devices))
	slices.SortStableFunc(problems, func(x, y DeviceProblem) int {
		return rdma.CompareNames(x.Device+" "+x.Subject, y.Device+" "+y.Subject)
	})
	return problems
}

// optional is for the problems with which a device still works, so that minActiveDevices counts it.
func optional(d rdma.Device, found []Problem) []DeviceProblem {
	problems := make([]DeviceProblem, len(found))
	for i, problem := range found {
		problems[i] = DeviceProblem{Problem: problem, Device: wording.Valid(d.Name), isOptional: true}
	}
	return problems
}

// problemsOfOutsiders covers the devices of the host that are withheld, or that the selectors no longer match.
func (b builder) problemsOfOutsiders(verdicts []Verdict, devices map[string]deviceMemory) []DeviceProblem {
	var problems []DeviceProblem
	for i, d := range b.in.Host.Devices {
		verdict, name := verdicts[i], wording.Valid(d.Name)
		if verdict.Problem.Exists() {
			problems = append(problems, DeviceProblem{Problem: verdict.Problem, Device: name, isOptional: verdict.isGuess})
			continue
		}
		_, wasMember := devices[d.Key]
		if wasMember && !verdict.In && !b.in.Host.Exclusive {
			left := Problem{Cause: Left, Subject: d.Key, Fact: name + " has left the pool: " + verdict.Reason}
			left.Spare = isVirtual(d) // a VF or an SF is meant to go into a pod
			left.History = b.historyOf(d, !left.Spare)
			problems = append(problems, DeviceProblem{Problem: left, Device: name, isOptional: true})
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
		lost := DeviceProblem{Device: r.Name, Problem: Problem{
			Cause: Lost, Subject: key,
			Fact:    fmt.Sprintf("%s (%s) is lost: it is gone from the host", r.Name, key),
			Fix:     "see dmesg, or send the plugin SIGHUP if it was removed on purpose",
			History: b.historyOfLost(key, r), Spare: r.Virtual,
		}}
		if namesOnHost[r.Name] {
			lost.Device = key
		}
		problems = append(problems, lost)
	}
	return problems
}

func (b builder) historyOfLost(key string, r deviceMemory) History {
	if r.Virtual {
		return HadVirtual
	}
	// While a LAG forms, the driver takes the RDMA devices of both functions away for a moment, and leaves their netdevs.
	hasKeptNetdev := func(card rdma.Card) bool { return card.PCI.Address == key && len(card.Names) > 0 }
	if slices.ContainsFunc(b.in.Host.BareCards, hasKeptNetdev) {
		return b.lossOf(key, briefTime)
	}
	return b.lossOf(key, 0)
}
