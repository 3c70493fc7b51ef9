package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// namingTime is how long a new device may take to get its interface, as when ib_ipoib loads late.
const namingTime = time.Minute

// A Verdict tells whether a device is in a pool, and why.
type Verdict struct {
	Device string
	In     bool
	Reason string
	// Problem is set if the selectors match, and the device is still out.
	Problem Problem
	// Missing lists the kinds of device file that such a device still waits for.
	Missing []rdma.FileKind
	// Uplink tells that withholdUplink keeps the device out. That is no problem.
	Uplink bool
	// Group, if set, is a shorter reason that other devices may share.
	Group string

	// near tells that the selectors match the device, or nearly do.
	near bool
	// isGuess tells that the selectors may turn out not to match, and that the pool has no reason to wait for the device.
	isGuess bool
}

// withheldVerdict is for a device that the selectors match, and that is out. state completes the sentence "mlx5_0 is ...".
func withheldVerdict(d rdma.Device, cause Cause, state, fix string) Verdict {
	return Verdict{
		Device:  d.Name,
		Reason:  Problem{Fact: state, Fix: fix}.Message(),
		Problem: Problem{Cause: cause, Subject: d.Key, Fact: wording.Valid(d.Name) + " is " + state, Fix: fix},
		near:    true,
	}
}

// withHistory returns the verdict with the history of its problem.
func (v Verdict) withHistory(history History) Verdict {
	v.Problem.History = history
	return v
}

// A selection tells which of the host's devices are in a pool.
type selection struct {
	members []Member
	// verdicts has an entry for each device of the host, in the same order.
	verdicts []Verdict
	withheld withheldDevices
	warnings []string
	// deadlines are the times at which a wait ends.
	deadlines []time.Time
}

// withheldDevices match the selectors, and are out of the pool.
type withheldDevices struct {
	// faulty are those that have a problem of their own, and whose history must be kept.
	faulty []Member

	// The others still work. A running pod may have one, so each keeps its CDI name.
	// parentless have no link on which a pod could get its interface.
	parentless []Member
	// uplinks are kept out by withholdUplink. awaitingRoute are out until the uplink is known.
	uplinks, awaitingRoute []Member
}

// selectDevices gives each device of the host its verdict.
func (b builder) selectDevices(exclusions map[string]selector.Exclusion) selection {
	s := selection{verdicts: make([]Verdict, len(b.in.Host.Devices))}
	for i, d := range b.in.Host.Devices {
		match := b.matcher.Match(d)
		if match.Warning != "" {
			s.warnings = append(s.warnings, match.Warning)
		}
		s.verdicts[i] = b.verdict(d, match, exclusions)
		isFaulty := s.verdicts[i].Problem.Cause == Withheld
		if !s.verdicts[i].In && !isFaulty {
			continue
		}
		m := Member{Device: d, Ports: match.Ports, Files: filesOfKinds(d, b.entry.DeviceFiles)}
		if isFaulty {
			m.Problem = s.verdicts[i].Problem
			s.withheld.faulty = append(s.withheld.faulty, m)
			continue
		}
		if verdict, until, mustWait := b.awaitName(d); mustWait {
			s.verdicts[i] = verdict
			s.deadlines = append(s.deadlines, until)
			continue
		}

		parents := b.parentsOf(d, match.Ports)
		if verdict, isWithheld := b.checkParents(m, parents); isWithheld {
			s.verdicts[i] = verdict
			s.withheld.parentless = append(s.withheld.parentless, m)
			m.Problem = verdict.Problem
			s.withheld.faulty = append(s.withheld.faulty, m)
			continue
		}
		m.Parents = parents
		s.members = append(s.members, m)
	}
	return s
}

// exclusions returns, by key, the devices that exclude has matched by a name.
// Such a device stays out while that name is missing, as when its interface is in a pod.
func (b builder) exclusions() map[string]selector.Exclusion {
	exclusions := map[string]selector.Exclusion{}
	for _, d := range b.in.Host.Devices {
		if e, ok := b.matcher.Exclusion(d); ok {
			exclusions[d.Key] = e
		}
	}
	// The memory of every pool counts, since this pool may be new, or may have a new name.
	for _, resource := range slices.Sorted(maps.Keys(b.in.Memory.Pools)) {
		for key, e := range b.in.Memory.Pools[resource].Excluded {
			_, isKnown := exclusions[key]
			if !isKnown && b.matcher.StillExcludes(e, b.in.Host) {
				exclusions[key] = e
			}
		}
	}
	return exclusions
}

// verdict goes by the selectors, and then by whether the device can be given to a pod.
func (b builder) verdict(d rdma.Device, match selector.Verdict, exclusions map[string]selector.Exclusion) Verdict {
	if match.MayMatch {
		verdict := withheldVerdict(d, Pending, "withheld until netlink answers, since ifNames may list an alternative name of its interface", "")
		verdict.isGuess = !b.adapters[d.Key].Selected
		return verdict
	}
	if !match.In && match.MixUp {
		return Verdict{Device: d.Name, Reason: match.Reason, near: true}
	}
	if !match.In {
		return Verdict{Device: d.Name, Reason: match.Reason, Group: match.Group}
	}
	if e, isExcluded := exclusions[d.Key]; isExcluded {
		reason := fmt.Sprintf("exclude.%s matched %s, and the adapter stays excluded while that name is missing", e.Key, e.Name)
		return Verdict{Device: d.Name, Reason: reason, near: true}
	}

	unusableName := b.checkName(d.Name)
	missing := d.Missing(b.entry.DeviceFiles)
	switch {
	case b.in.Host.Exclusive:
		return Verdict{Device: d.Name, Reason: "it cannot be shared in exclusive namespace mode", near: true}
	case d.Unidentified && d.Pending:
		return withheldVerdict(d, Pending, "new, and has not answered yet", "")
	case d.Unidentified:
		return withheldVerdict(d, NotAnswering,
			"withheld, since it does not answer, and is not fully known yet: its firmware may be stuck", "see dmesg")
	case d.AwaitsAltNames() && len(b.entry.Exclude[selector.IfNames]) > 0:
		return withheldVerdict(d, Pending,
			"withheld until netlink answers, since exclude.ifNames may list an alternative name of its interface", "")
	case unusableName != "":
		verdict := withheldVerdict(d, Withheld, "withheld, since its name "+unusableName, `rename it with "rdma dev set"`)
		return verdict.withHistory(b.historyOf(d, b.hadOtherName(d)))
	case len(missing) > 0:
		// kubelet keeps a grant for the pod's life, so a file that is missing now would be missing for good.
		return missingFilesVerdict(d, missing).withHistory(b.historyOf(d, b.hadAnyFile(d, missing)))
	}
	reason := match.Reason
	if limit := d.SlotLimit(); limit != "" {
		reason += ". " + limit
	}
	return Verdict{Device: d.Name, In: true, Reason: reason, near: true}
}

// awaitName withholds a new device that has no interface yet, if exclude could match that interface's name.
func (b builder) awaitName(d rdma.Device) (verdict Verdict, until time.Time, mustWait bool) {
	key := b.matcher.Unnamed(d)
	_, wasMember := b.before.Devices[d.Key]
	until = b.node.Arrived[d.Key].Add(namingTime)
	if key == "" || wasMember || !b.now.Before(until) {
		return Verdict{}, time.Time{}, false
	}
	state := fmt.Sprintf("withheld for its first minute, since it may still get an interface that exclude.%s names", key)
	return withheldVerdict(d, Unnamed, state, ""), until, true
}

// checkName tells why a device's name cannot go into a container's variables, or returns "".
func (b builder) checkName(name string) string {
	hasLists := len(b.entry.EnvPresets) > 0 || len(b.entry.Env) > 0
	switch {
	case !utf8.ValidString(name):
		return "is not valid UTF-8, which kubelet refuses"
	case strings.Contains(name, ","):
		return "has a comma, which would split it in a list"
	case strings.Contains(name, ":") && hasLists:
		return "has a colon, which libraries take for a port"
	}
	return ""
}

func missingFilesVerdict(d rdma.Device, missing []rdma.FileKind) Verdict {
	var names, modules []string
	for _, kind := range missing {
		names = append(names, string(kind))
		modules = append(modules, kind.Module())
	}
	fix := fmt.Sprintf(`if that lasts, run "modprobe -a %s"`, strings.Join(modules, " "))
	if missing[0] != rdma.Uverbs {
		fix += ", or remove that kind of file from deviceFiles"
	}
	verdict := withheldVerdict(d, Withheld, "withheld until /dev/infiniband has its "+strings.Join(names, " and "), fix)
	verdict.Missing = missing
	return verdict
}

func filesOfKinds(d rdma.Device, kinds []rdma.FileKind) []string {
	var paths []string
	for _, f := range d.Files {
		if slices.Contains(kinds, f.Kind) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// NearMatches gives, for a pool that no device matches, the reasons of the devices that came closest.
func (p *Pool) NearMatches() string {
	if len(p.Members) > 0 || len(p.DeviceProblems) > 0 {
		return ""
	}
	return nearMatches(p.Verdicts)
}

// nearMatches gives the reasons of those devices that came closest to a match.
func nearMatches(verdicts []Verdict) string {
	const shown = 2
	var near, far []string
	for _, v := range verdicts {
		if v.near {
			near = append(near, v.Device+": "+v.Reason)
		} else {
			far = append(far, v.Device+": "+v.Reason)
		}
	}
	return wording.Join(append(near, far...), "; ", shown)
}
