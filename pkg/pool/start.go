package pool

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Replay is the grant that kubelet has stored for a container, and gives it again at each start.
type Replay struct {
	// Receipt is empty if the plugin that made the grant gave none.
	Receipt string
	// Files is empty if CDI gives the device files. CDINames also has the names of the hook.
	Files, CDINames []string
	Env             map[string]string
}

// The causes for which a container's start is refused.
const (
	// WrongFile tells that a device file is gone, or would be another adapter's.
	WrongFile Cause = "device_file"
	// StaleList tells that a library's list no longer names one of the container's adapters.
	StaleList Cause = "list"
	// BrokenHook tells that after a reboot the hook is not defined, or would find no adapter.
	BrokenHook Cause = "hook"
)

// StartRefusals returns each cause that [Pool.CheckStart] can give.
func StartRefusals() []Cause { return []Cause{WrongFile, StaleList, BrokenHook} }

// A start is one container that is about to start with a grant from a pool.
type start struct {
	Replay
	pool    *Pool
	receipt receipt
}

// CheckStart tells why a container must not start, or returns zero. What cannot be judged may start.
func (p *Pool) CheckStart(replay Replay) Problem {
	s := start{Replay: replay, pool: p}
	hasReceipt := json.Unmarshal([]byte(replay.Receipt), &s.receipt) == nil
	if p.Config.SkipStartCheck || !hasReceipt || p.problem.Cause == NotScanned {
		return Problem{}
	}
	adapters, change := s.adapters()
	if change != "" {
		return s.refusal(WrongFile, change)
	}
	if change := s.staleList(adapters); change != "" {
		return s.refusal(StaleList, change)
	}
	if change := s.brokenHook(); change != "" {
		return s.refusal(BrokenHook, change)
	}
	return Problem{}
}

func (s start) refusal(cause Cause, change string) Problem {
	resource := s.pool.Config.Resource()
	return Problem{cause, resource, fmt.Sprintf("%s: %s: delete the pod, so that it gets a new grant", resource, change)}
}

func (s start) afterReboot() bool { return s.receipt.Boot != s.pool.bootID }

// adapters returns the container's own adapters that it would get now, or else what is wrong with its device files.
func (s start) adapters() (adapters []rdma.Device, change string) {
	switch {
	case len(s.Files) > 0:
		return s.adaptersByFiles()
	case s.pool.keepsSpec:
		return s.adaptersByCDINames()
	}
	return s.adaptersByOldSpec()
}

// adaptersByFiles takes a grant as a whole, so its own adapters may swap their files.
func (s start) adaptersByFiles() (adapters []rdma.Device, change string) {
	owners := map[string]rdma.Device{}
	for _, d := range s.pool.host.Devices {
		for _, f := range d.Files {
			owners[f.Path] = d
		}
	}
	// A reboot gives the files new numbers. A container that has the whole pool may then get any of its members.
	wholePoolAfterReboot := !s.pool.Config.PerDevice && s.afterReboot() && s.poolHasEnough()
	anyMemberWillDo := wholePoolAfterReboot || s.membersStandIn()
	for _, file := range s.Files {
		if rdma.KindOf(file) == rdma.RDMACM {
			continue // all adapters share it
		}
		d, exists := owners[file]
		if !exists {
			return nil, file + " is gone"
		}
		isOwn := s.receipt.has(d) || anyMemberWillDo && s.pool.hasMember(d)
		if !isOwn {
			return nil, fmt.Sprintf("%s now belongs to another adapter (%s, %s)", file, d.Name, d.Key)
		}
		adapters = append(adapters, d)
	}
	return adapters, ""
}

// adaptersByCDINames needs only that each name has an adapter, since the runtime then finds today's files.
func (s start) adaptersByCDINames() (adapters []rdma.Device, change string) {
	defined := map[string][]Member{}
	for _, g := range s.pool.Definitions() {
		defined[g.CDINames[0]] = g.Members
	}
	var own, all []rdma.Device
	for _, name := range s.CDINames {
		if _, isOfPool := Behind(name); !isOfPool {
			continue
		}
		if len(defined[name]) == 0 {
			return nil, "no adapter is left behind the CDI name " + name
		}
		for _, m := range defined[name] {
			if s.receipt.has(m.Device) {
				own = append(own, m.Device)
			} else if slices.Contains(s.pool.memory.Uplink.Withheld, m.Device.Key) {
				return nil, fmt.Sprintf("the CDI name %s now gives the node's uplink (%s)", name, m.Device.Name)
			}
			all = append(all, m.Device)
		}
	}
	if len(own) == 0 || s.membersStandIn() {
		return all, ""
	}
	return own, ""
}

// adaptersByOldSpec is for CDI names after CDI was turned off. Nobody updates their spec any more,
// and this instance may not see it. A name that has moved to another adapter shows that the files have moved too.
func (s start) adaptersByOldSpec() (adapters []rdma.Device, change string) {
	names := s.receipt.names()
	for _, d := range s.pool.host.Devices {
		if s.receipt.has(d) {
			adapters = append(adapters, d)
		} else if slices.Contains(names, d.Name) {
			return nil, fmt.Sprintf("%s is now another adapter (%s), and the pod's CDI spec is no longer updated", d.Name, d.Key)
		}
	}
	return adapters, ""
}

// membersStandIn reports whether the pool's members count as the grant's adapters, of which
// some are gone since a reboot. A cloud VM can get new PCI addresses then, and so new keys.
func (s start) membersStandIn() bool {
	return s.afterReboot() && !s.receipt.isComplete(s.pool.host) && s.poolHasEnough()
}

func (s start) poolHasEnough() bool { return len(s.pool.Members) >= len(s.receipt.Adapters) }

func (p *Pool) hasMember(d rdma.Device) bool {
	return slices.ContainsFunc(p.Members, func(m Member) bool { return m.Device.Key == d.Key })
}

// staleList tells which list of a preset or of env lacks today's name of an adapter, or returns "".
// A list is a variable that named each adapter of the grant at admission.
func (s start) staleList(adapters []rdma.Device) string {
	for _, variable := range slices.Sorted(maps.Keys(s.Env)) {
		value := s.Env[variable]
		isLiteral := s.pool.variables[variable] == value // a new pod would get the same text
		if isLiteral || s.pool.Config.DescribesGrant(variable) {
			continue
		}
		names := namesIn(value)
		isAbsent := func(name string) bool { return !names[name] }
		if slices.ContainsFunc(s.receipt.names(), isAbsent) {
			continue // it is no list
		}
		for _, d := range adapters {
			if isAbsent(d.Name) {
				return fmt.Sprintf("its adapter %s is now called %s, which %s does not name", d.Key, d.Name, variable)
			}
		}
	}
	return ""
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

// brokenHook tells why the hook cannot do its work, or returns "". Only a reboot
// clears its CDI specs, and the interfaces that it has made for the pod.
func (s start) brokenHook() string {
	if !s.afterReboot() {
		return ""
	}
	for _, name := range s.CDINames {
		switch task, resource := TaskOf(name, s.pool.host); {
		case resource == "": // it is not a name of the hook
		case s.pool.hookIsUndefined:
			return "the pod was admitted with memlock or networks, and since the reboot the plugin has no --hook-dir"
		case task.Rail != nil && task.Rail.Device == "":
			return fmt.Sprintf("its adapter %s is gone since the reboot, so the hook cannot make its interface", task.Rail.Key)
		}
	}
	return ""
}
