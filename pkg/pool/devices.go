package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// unnamedAdapter stands for the name of an adapter that has never been a member.
const unnamedAdapter = "an adapter"

// deviceProblems returns the problems of the members, and of the devices that should be members.
// devices holds, by key, each device that the pool has or has had. For others, see [poolMemory.Others].
// renumbered are the problems that [builder.followOrigins] has found.
func (b builder) deviceProblems(
	s selection, devices map[string]deviceMemory, others []string, renumbered []DeviceProblem,
) []DeviceProblem {
	if !b.isScanned() {
		return nil
	}
	problems := slices.Clone(renumbered)
	for _, m := range s.members {
		if m.Problem.Exists() {
			problems = append(problems, DeviceProblem{Problem: m.Problem, Device: m.Device.Name})
		}
	}
	for _, m := range slices.Concat(s.members, s.withheld.faulty) {
		problems = append(problems, optional(m.Device, b.partialFaults(m))...)
	}
	problems = slices.Concat(problems, b.problemsOfOutsiders(s.verdicts, devices), b.lostDevices(b.withWithheld(devices, others)))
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
			left.Spare = d.IsVirtual() // a VF or an SF is meant to go into a pod, and that is no loss
			if !left.Spare {
				left.History = b.lossOf(d.Key, 0)
			}
			problems = append(problems, DeviceProblem{Problem: left, Device: name, isOptional: true})
		}
	}
	return problems
}

// withWithheld adds, to the devices that the pool has had, those that it has always withheld in this boot.
func (b builder) withWithheld(devices map[string]deviceMemory, others []string) map[string]deviceMemory {
	all := maps.Clone(devices)
	for _, key := range others {
		if b.wasWithheld(key, others) {
			all[key] = deviceMemory{Name: cmp.Or(b.adapters[key].Name, unnamedAdapter)}
		}
	}
	return all
}

// wasWithheld reports whether a key is that of one of the others, and not of the partner in a LAG.
func (b builder) wasWithheld(key string, others []string) bool {
	return slices.Contains(others, key) && b.adapters[key].Identity.Class != ""
}

// lostDevices covers those of the devices that are gone from the host.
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
		where := "it is gone from the host"
		if slices.ContainsFunc(b.in.Host.BareCards, func(card rdma.Card) bool { return card.PCI.Address == key }) {
			where = "its card is still on the PCI bus, and has no RDMA device"
		}
		lost := DeviceProblem{Device: r.Name, Problem: Problem{
			Cause: Lost, Subject: key,
			Fact:    fmt.Sprintf("%s (%s) is lost: %s", r.Name, key, where),
			Fix:     "see dmesg, or send the plugin SIGHUP if it was removed on purpose",
			History: b.historyOfLost(key, r), Spare: r.Virtual,
		}}
		if namesOnHost[r.Name] || r.Name == unnamedAdapter {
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
