package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// ExclusiveMode is the problem of every pool on a host that cannot share its devices.
const ExclusiveMode = `the RDMA subsystem is in exclusive namespace mode, in which pods cannot share a device: ` +
	`run "rdma system set netns shared", or load ib_core with netns_mode=1`

// namingTime is how long a new device may take to get its interface, as when ib_ipoib loads late.
const namingTime = time.Minute

// A Member is a device in a pool.
type Member struct {
	Device rdma.Device
	// Ports are those that the selectors ask for.
	Ports []rdma.Port
	// Files are the device files that a pod gets.
	Files []string
	// Parents are the links on which a pod gets its interfaces.
	Parents []rdma.Parent
	// Usable is false once the pool's health rule counts the device as down.
	Usable bool
	// Problem tells why none of its ports is good, also during a grace period or without a health rule.
	Problem Problem
}

// A Verdict tells whether a device is in a pool, and why.
type Verdict struct {
	Device string
	In     bool
	Reason string
	// Missing is set when the selectors match, but these device files are still due.
	Missing []rdma.FileKind
	// Cause is set when the selectors match, and the device is still out.
	Cause Cause
	// Uplink tells that withholdUplink keeps the device out. That is no problem, so it has no cause.
	Uplink bool
	// Group, if set, is a shorter reason that other devices may share.
	Group string

	near bool
}

func (p *Pool) selectMembers(matcher selector.Matcher, before Memory, arrived map[string]time.Time, now time.Time) {
	host := p.host
	p.trackExclusions(matcher, host, before)
	p.Verdicts = make([]Verdict, len(host.Devices))
	for i, d := range host.Devices {
		match := matcher.Match(d)
		v := p.verdict(d, match, host)
		_, known := before.Pools[p.Config.Resource()].Devices[d.Key]
		if key, due := matcher.Unnamed(d), arrived[d.Key].Add(namingTime); v.In && key != "" && !known && now.Before(due) {
			v.In, v.Cause = false, Unnamed
			v.Reason = fmt.Sprintf("withheld for its first minute, since it may still get an interface that exclude.%s names", key)
			p.deadlines = append(p.deadlines, due)
		}
		parents, fault := parentsOf(p.Config, d, match.Ports)
		if v.In && fault != "" {
			v.In, v.Cause, v.Reason = false, Withheld, fault
			p.parentless = append(p.parentless, Member{Device: d, Ports: match.Ports, Files: files(d, p.Config.DeviceFiles)})
		}
		if p.Verdicts[i] = v; v.In {
			p.Members = append(p.Members, Member{Device: d, Ports: match.Ports, Parents: parents, Files: files(d, p.Config.DeviceFiles)})
			if len(match.Ports) < len(d.Ports) {
				p.variables[config.PortsPrefix+p.Config.EnvSuffix()] = config.PortsPlaceholder
			}
		}
		if match.Warning != "" {
			p.warn(match.Warning)
		}
	}
}

// indexMembers runs once the members are final.
func (p *Pool) indexMembers() {
	if p.Config.PerDevice {
		p.bySlotPrefix = make(map[string]*Member, len(p.Members))
		for i := range p.Members {
			p.bySlotPrefix[slotPrefix(p.Members[i].Device.Key)] = &p.Members[i]
		}
	}
}

// trackExclusions records the exclusions by name, which last while the name is missing.
func (p *Pool) trackExclusions(matcher selector.Matcher, host rdma.Host, before Memory) {
	p.memory.Excluded = map[string]selector.Exclusion{}
	for _, d := range host.Devices {
		if e, ok := matcher.Exclusion(d); ok {
			p.memory.Excluded[d.Key] = e
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(before.Pools)) { // this pool may be new, or renamed
		for key, e := range before.Pools[resource].Excluded {
			if _, renewed := p.memory.Excluded[key]; !renewed && matcher.StillExcludes(e, host) {
				p.memory.Excluded[key] = e
			}
		}
	}
}

func (p *Pool) verdict(d rdma.Device, match selector.Verdict, host rdma.Host) Verdict {
	v := Verdict{Device: d.Name, Reason: match.Reason, near: match.In || match.MixUp}
	exclusion, excluded := p.memory.Excluded[d.Key]
	switch missing := d.Missing(p.Config.DeviceFiles); {
	case !match.In && !match.MixUp:
		v.Group = match.Wanted
	case !match.In:
	case excluded:
		v.Reason = fmt.Sprintf("exclude.%s matched %s, and it stays out while that name is missing", exclusion.Key, exclusion.Name)
	case host.Exclusive:
		v.Reason = "it cannot be shared in exclusive namespace mode"
	case d.Unidentified && d.Pending:
		v.Cause = Pending
		v.Reason = "new, and has not answered yet"
	case d.Unidentified:
		v.Cause = NotAnswering
		v.Reason = "withheld, since it does not answer, and is not fully known yet: its firmware may be stuck: see dmesg"
	case host.AltNamesUnknown && len(p.Config.Exclude[selector.IfNames]) > 0:
		v.Cause = Withheld
		v.Reason = "withheld until netlink answers, since exclude.ifNames may have one of its alternative names"
	case p.nameFault(d.Name) != "":
		v.Cause = Withheld
		v.Reason = fmt.Sprintf(`withheld, since its name %s: rename it with "rdma dev set"`, p.nameFault(d.Name))
	case len(missing) > 0:
		// kubelet keeps a grant for the pod's life, so a partial one never heals.
		v.Cause = Withheld
		v.Missing = missing
		v.Reason = withheld(missing)
	default:
		v.In = true
	}
	return v
}

// nameFault tells why a device's name cannot go into a container's variables, or returns "".
func (p *Pool) nameFault(name string) string {
	switch {
	case !utf8.ValidString(name):
		return "is not valid UTF-8, which kubelet refuses"
	case strings.Contains(name, ","):
		return "has a comma, which would split it in a list"
	case strings.Contains(name, ":") && len(p.Config.EnvPresets)+len(p.Config.Env) > 0:
		return "has a colon, which libraries take for a port"
	}
	return ""
}

func withheld(missing []rdma.FileKind) string {
	var names, modules []string
	for _, kind := range missing {
		names = append(names, string(kind))
		modules = append(modules, kind.Module())
	}
	reason := fmt.Sprintf(`withheld until /dev/infiniband has its %s: if that lasts, run "modprobe -a %s"`,
		strings.Join(names, " and "), strings.Join(modules, " "))
	if missing[0] != rdma.Uverbs {
		reason += ", or take that out of deviceFiles"
	}
	return reason
}

func files(d rdma.Device, kinds []rdma.FileKind) []string {
	var paths []string
	for _, f := range d.Files {
		if slices.Contains(kinds, f.Kind) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// NearMatches gives, for a pool that no device matches, the reasons of those that came closest.
func (p *Pool) NearMatches() string {
	if len(p.Members)+len(p.Troubles) > 0 {
		return ""
	}
	var near, far []string
	for _, v := range p.Verdicts {
		if v.near {
			near = append(near, v.Device+": "+v.Reason)
		} else {
			far = append(far, v.Device+": "+v.Reason)
		}
	}
	return wording.Join(append(near, far...), "; ", 2)
}

// slotPrefix starts the IDs of a device's slots in a perDevice pool.
func slotPrefix(deviceKey string) string { return deviceKey + "-" }

// MayBeRepresentor reports whether an inactive port of a working member may be meant to be so.
func (m Member) MayBeRepresentor(port rdma.Port) bool {
	return m.Device.PhysicalPortsUnknown && m.Problem.Cause == "" && port.State != rdma.Active
}
