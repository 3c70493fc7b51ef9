package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// The causes for which a container's start is refused.
const (
	// WrongFile tells that a device file is gone, or would be another adapter's.
	WrongFile Cause = "device_file"
	// StaleList tells that a library's list no longer names one of the container's adapters.
	StaleList Cause = "list"
	// BrokenHook tells that after a reboot the hook is not defined, or would find no adapter.
	BrokenHook Cause = "hook"
)

// StartCauses returns each cause that [Pool.CheckStart] can give.
func StartCauses() []Cause { return []Cause{WrongFile, StaleList, BrokenHook} }

// hookState tells which CDI names of the hook a runtime would not find.
type hookState struct {
	// noneDefined tells that a reboot has cleared all names, and that this instance cannot define any.
	noneDefined bool
	// undefined are the names that this instance has failed to define.
	undefined []string
}

// A start is one container that is about to start with a grant from a pool.
type start struct {
	grant grant.Record
	pool  *Pool
}

// CheckStart tells why a container must not start, or returns zero. What cannot be judged may start.
//
// kubelet gives a container the same grant at each start. By then a driver
// reload may have given the same device files and names to other adapters.
func (p *Pool) CheckStart(r grant.Record) Problem {
	canJudge := r.HasKeys() && p.problem.Cause != NotScanned
	if p.Config.SkipStartCheck || !canJudge {
		return Problem{}
	}
	s := start{grant: r, pool: p}
	adapters, problem := s.checkFiles()
	if problem.Exists() {
		return problem
	}
	if problem := s.checkLists(adapters); problem.Exists() {
		return problem
	}
	return s.checkHook()
}

// problem returns a refusal whose fix is to delete the pod.
func (s start) problem(cause Cause, fact string) Problem {
	resource := s.pool.Config.Resource()
	return Problem{Cause: cause, Subject: resource, Fact: resource + ": " + fact, Fix: "delete the pod, so that a new pod gets the current adapters"}
}

func (s start) isAfterReboot() bool { return s.grant.Boot != s.pool.bootID }

// checkFiles returns the container's own adapters that it would get now, or else what is wrong with its device files.
func (s start) checkFiles() ([]rdma.Device, Problem) {
	switch {
	case len(s.grant.Files) > 0:
		return s.checkPaths()
	case s.pool.keepsSpec:
		return s.checkCDINames()
	}
	return s.checkOldSpec()
}

// checkPaths is for device files that are given by their paths. The grant's own adapters may have swapped their files.
func (s start) checkPaths() ([]rdma.Device, Problem) {
	owners := map[string]rdma.Device{}
	for _, d := range s.pool.host.Devices {
		for _, f := range d.Files {
			owners[f.Path] = d
		}
	}
	// A reboot gives the files new numbers. A container that has the whole pool may then get any of its members.
	wholePoolAfterReboot := !s.pool.Config.PerDevice && s.isAfterReboot() && s.poolHasEnough()
	anyMemberWillDo := wholePoolAfterReboot || s.membersStandIn()

	var adapters []rdma.Device
	for _, file := range s.grant.Files {
		if rdma.KindOf(file) == rdma.RDMACM {
			continue // all adapters share it
		}
		d, exists := owners[file]
		if !exists {
			return nil, s.problem(WrongFile, file+" is gone")
		}
		standsIn := anyMemberWillDo && s.pool.hasMember(d)
		if !s.grant.Has(d) && !standsIn {
			return nil, s.problem(WrongFile, fmt.Sprintf("%s now belongs to another adapter (%s, %s)", file, d.Name, d.Key))
		}
		adapters = append(adapters, d)
	}
	return adapters, Problem{}
}

// checkCDINames needs only that each name has an adapter, since the runtime then finds today's files.
func (s start) checkCDINames() ([]rdma.Device, Problem) {
	var own, all []rdma.Device
	for _, name := range s.grant.DeviceNames {
		members := s.pool.MembersBehind(name)
		if len(members) == 0 {
			return nil, s.undefinedName(name)
		}
		for _, m := range members {
			d := m.Device
			all = append(all, d)
			if s.grant.Has(d) {
				own = append(own, d)
			} else if slices.Contains(s.pool.memory.Uplink.Withheld, d.Key) {
				return nil, s.problem(WrongFile, fmt.Sprintf("the CDI name %s now gives the node's uplink (%s)", name, d.Name))
			}
		}
	}
	if len(own) == 0 || s.membersStandIn() {
		return all, Problem{}
	}
	return own, Problem{}
}

func (s start) undefinedName(name string) Problem {
	problem := s.problem(WrongFile, "the pool has no adapter any more for the CDI name "+name)
	// An adapter that waits keeps its own CDI name, so only the name of the whole pool can be undefined for that cause.
	if !s.pool.Config.PerDevice && len(s.pool.withheld.awaitingRoute) > 0 {
		problem.Fix = "wait until the node has its default route, which withholdUplink needs"
	}
	return problem
}

// checkOldSpec is for CDI names after CDI was turned off. Nobody updates their spec any more,
// and this instance may not see it. A name that has moved to another adapter shows that the files have moved too.
func (s start) checkOldSpec() ([]rdma.Device, Problem) {
	var adapters []rdma.Device
	for _, d := range s.pool.host.Devices {
		hasGrantedName := slices.ContainsFunc(s.grant.Adapters, func(a grant.Adapter) bool { return a.Name == d.Name })
		if s.grant.Has(d) {
			adapters = append(adapters, d)
		} else if hasGrantedName {
			fact := fmt.Sprintf("%s is now another adapter (%s), and the pod's CDI spec is no longer updated", d.Name, d.Key)
			return nil, s.problem(WrongFile, fact)
		}
	}
	return adapters, Problem{}
}

// membersStandIn reports whether the pool's members count as the grant's adapters, of which
// some are gone since a reboot. A cloud VM can get new PCI addresses then, and so new keys.
func (s start) membersStandIn() bool {
	isGone := func(a grant.Adapter) bool { return !slices.ContainsFunc(s.pool.host.Devices, a.Is) }
	return s.isAfterReboot() && s.poolHasEnough() && slices.ContainsFunc(s.grant.Adapters, isGone)
}

func (s start) poolHasEnough() bool { return len(s.pool.Members) >= len(s.grant.Adapters) }

// checkLists looks for a list of a preset or of env that lacks today's name of an adapter.
// A list is a variable that named each adapter of the grant at admission.
func (s start) checkLists(adapters []rdma.Device) Problem {
	for _, variable := range slices.Sorted(maps.Keys(s.grant.Env)) {
		value := s.grant.Env[variable]
		isFixedText := s.pool.templates[variable] == value // a new pod would get the same text
		if isFixedText || s.pool.Config.DescribesGrant(variable) {
			continue
		}
		names := namesIn(value)
		isList := !slices.ContainsFunc(s.grant.Adapters, func(a grant.Adapter) bool { return !names[a.Name] })
		if !isList {
			continue
		}
		for _, d := range adapters {
			if !names[d.Name] {
				return s.problem(StaleList, fmt.Sprintf("its adapter %s is now called %s, but the container's %s does not have the new name", d.Key, d.Name, variable))
			}
		}
	}
	return Problem{}
}

// namesIn splits a text such as "=mlx5_0:1,mlx5_1:1" into the words that could be the names of devices.
func namesIn(text string) map[string]bool {
	isSeparator := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}
	names := map[string]bool{}
	for name := range strings.FieldsFuncSeq(text, isSeparator) {
		names[name] = true
	}
	return names
}

// checkHook tells why the hook cannot do its work. That matters only after
// a reboot, which clears the hook's CDI specs and the interfaces that it has made for the pod.
func (s start) checkHook() Problem {
	if !s.isAfterReboot() {
		return Problem{}
	}
	for _, name := range s.grant.HookNames {
		if s.pool.hooks.noneDefined {
			return s.problem(BrokenHook, "the pod was admitted with memlock or networks, and since the reboot the plugin has no --hook-dir")
		}
		if slices.Contains(s.pool.hooks.undefined, name) {
			problem := s.problem(BrokenHook, "the pod was admitted with memlock or networks, and since the reboot its hook is not in place")
			problem.Fix = "see the plugin's log for the cause, or delete the pod"
			return problem
		}
	}
	for _, hook := range s.grant.Hooks() {
		if hook.IsInterface() && hook.Task(s.pool.host, nil).Interface.Device == "" {
			return s.problem(BrokenHook, fmt.Sprintf("its adapter %s is gone since the reboot, so the hook cannot make its interface", hook.Key))
		}
	}
	return Problem{}
}
