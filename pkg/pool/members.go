package pool

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// ExclusiveMode is the problem of every pool on a host that cannot share its devices.
const ExclusiveMode = `the RDMA subsystem is in exclusive namespace mode, in which pods cannot share a device: ` +
	`run "rdma system set netns shared", or load ib_core with netns_mode=1`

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

// active reports whether one of the member's ports is ACTIVE.
func (m Member) active() bool {
	return slices.ContainsFunc(m.Ports, func(p rdma.Port) bool { return p.State == rdma.Active })
}

// A Verdict tells whether a device is in a pool, and why.
type Verdict struct {
	Device string
	In     bool
	Reason string
	// Missing is set when the selectors match, but these device files are still due.
	Missing []rdma.FileKind

	near bool
}

func (p *Pool) selectMembers(host rdma.Host) {
	p.Verdicts = make([]Verdict, len(host.Devices))
	for i, d := range host.Devices {
		match := selector.Match(d, p.Config.Include, p.Config.Exclude)
		v := Verdict{Device: d.Name, Reason: match.Reason, near: match.In || match.MixUp}
		switch missing := d.Missing(p.Config.DeviceFiles); {
		case !match.In:
		case host.Exclusive:
			v.Reason = "it cannot be shared in exclusive namespace mode"
		case len(missing) > 0:
			// kubelet keeps a grant for the pod's life, so a partial one never heals.
			v.Missing, v.Reason = missing, withheld(missing)
		default:
			v.In = true
			p.Members = append(p.Members, Member{Device: d, Ports: match.Ports, Files: files(d, p.Config.DeviceFiles)})
		}
		if match.Warning != "" {
			p.warn(match.Warning)
		}
		p.Verdicts[i] = v
	}
	if p.Config.PerDevice {
		p.bySlotPrefix = make(map[string]*Member, len(p.Members))
		for i := range p.Members {
			p.bySlotPrefix[slotPrefix(p.Members[i].Device.Key)] = &p.Members[i]
		}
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

func nearMisses(verdicts []Verdict) string {
	var near, far []string
	for _, v := range verdicts {
		if v.near {
			near = append(near, v.Device+": "+v.Reason)
		} else {
			far = append(far, v.Device+": "+v.Reason)
		}
	}
	return brief.Join(append(near, far...), "; ", 2)
}

// slotPrefix starts the IDs of a device's slots in a perDevice pool.
func slotPrefix(deviceKey string) string { return deviceKey + "-" }
