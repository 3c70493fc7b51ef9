package pool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// ExclusiveMode is the problem of every pool on a host that cannot share its devices.
const ExclusiveMode = `the RDMA subsystem is in exclusive namespace mode, in which pods cannot share a device: ` +
	`run "rdma system set netns shared", or load ib_core with netns_mode=1`

// Empty starts the problem of a pool that has none of the host's devices.
const Empty = "no device is in the pool"

// A Member is a device in a pool.
type Member struct {
	Device rdma.Device
	// Ports are those that the selectors ask for.
	Ports []rdma.Port
	// Files are the device files that a pod gets.
	Files []string
	// Usable is false once the pool's health rule counts the device as down.
	Usable bool
}

// Active reports whether one of the member's ports is ACTIVE.
func (m Member) Active() bool {
	return slices.ContainsFunc(m.Ports, func(p rdma.Port) bool { return p.State == rdma.Active })
}

// A Verdict tells whether a device is in a pool, and why.
type Verdict struct {
	Device string
	In     bool
	Reason string
	// Missing is set when the selectors match, but these device files are still due.
	Missing []rdma.FileKind
}

func (p *Pool) selectMembers(host rdma.Host) {
	p.Verdicts = make([]Verdict, len(host.Devices))
	for i, d := range host.Devices {
		match := selector.Match(d, p.Config.Include, p.Config.Exclude)
		v := Verdict{Device: d.Name, Reason: match.Reason}
		if match.In {
			v.Missing = d.Missing(p.Config.DeviceFiles)
		}
		switch {
		case !match.In:
		case host.Exclusive:
			v.Reason = "it cannot be shared in exclusive namespace mode"
		case len(v.Missing) > 0:
			// kubelet keeps a grant for the pod's life, so a partial one never heals.
			v.Reason = withheld(v.Missing)
		default:
			v.In = true
			p.Members = append(p.Members, Member{Device: d, Ports: match.Ports, Files: files(d, p.Config.DeviceFiles)})
		}
		if match.Warning != "" {
			p.Warnings = append(p.Warnings, match.Warning)
		}
		p.Verdicts[i] = v
	}
}

func withheld(missing []rdma.FileKind) string {
	var names, modules []string
	for _, kind := range missing {
		names, modules = append(names, string(kind)), append(modules, kind.Module())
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

// whyEmpty gives the reasons of the devices that came closest to joining.
func (p *Pool) whyEmpty(host rdma.Host) string {
	if len(host.Devices) == 0 {
		return "the host has no RDMA device: /sys/class/infiniband is empty, so is the adapter's RDMA driver loaded?"
	}
	closest := slices.Clone(p.Verdicts)
	slices.SortStableFunc(closest, func(a, b Verdict) int { return a.distance() - b.distance() })
	var reasons []string
	for _, v := range closest {
		reasons = append(reasons, v.Device+": "+v.Reason)
	}
	return Empty + ": " + firstFew(reasons)
}

// distance ranks a refusal: one that comes with a hint, in brackets, is nearly a match.
func (v Verdict) distance() int {
	switch {
	case len(v.Missing) > 0:
		return 0
	case strings.Contains(v.Reason, " ("):
		return 1
	}
	return 2
}

func firstFew(causes []string) string {
	const shown = 2
	if len(causes) > shown {
		causes = append(causes[:shown:shown], fmt.Sprintf("and %d more", len(causes)-shown))
	}
	return strings.Join(causes, "; ")
}
