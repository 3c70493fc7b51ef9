package pool

// This file gives each problem its [History].

import (
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// returnTime is how long after a boot the node may lack what still worked at its shutdown.
	returnTime = 5 * time.Minute
	// briefTime is the grace period of a pool without a health rule. It is also
	// how long a driver may take to make its RDMA devices again, as when a LAG forms.
	briefTime = 10 * time.Second
)

func (b builder) isJustRebooted() bool {
	return b.node.Rebooted && b.now.Before(b.in.BootTime.Add(returnTime))
}

func (b builder) gracePeriod() time.Duration {
	if b.entry.Health == nil {
		return briefTime
	}
	return b.entry.Health.Grace
}

// lossOf returns the history of something that an adapter has had. grace is how long the adapter or its link may be away.
func (b builder) lossOf(key string, grace time.Duration) History {
	h := b.adapters[key]
	isInGrace := b.now.Before(h.FaultSince.Add(grace))
	if !h.Failed && (isInGrace || b.isJustRebooted()) {
		return Returning
	}
	return Had
}

// historyOf returns the history of something that a device lacks. had tells whether the device has had it.
func (b builder) historyOf(d rdma.Device, had bool) History {
	switch {
	case !had:
		return NeverHad
	case isVirtual(d):
		return HadVirtual
	}
	return b.lossOf(d.Key, b.gracePeriod())
}

// historyOfPool is like historyOf, for something that belongs to no adapter on the host.
func (b builder) historyOfPool(had bool) History {
	switch {
	case !had:
		return NeverHad
	case !b.before.Failed && b.isJustRebooted():
		return Returning
	}
	return Had
}

// hadLink reports whether a port is meant to be ACTIVE: it has been so, or it is in a bond.
func (b builder) hadLink(d rdma.Device, port rdma.Port) bool {
	if isVirtual(d) {
		return b.before.Devices[d.Key].Worked
	}
	h := b.adapters[d.Key]
	_, hasWorked := h.Links[port.Number]
	return hasWorked || h.Accepted.lacksBondLink(d, port)
}

// hadAnyFile reports whether a device has had one of these kinds of device file.
func (b builder) hadAnyFile(d rdma.Device, kinds []rdma.FileKind) bool {
	had := b.adapters[d.Key].Files
	return slices.ContainsFunc(kinds, func(kind rdma.FileKind) bool { return slices.Contains(had, kind) })
}

// hadOtherName reports whether a device was a member under another name.
func (b builder) hadOtherName(d rdma.Device) bool {
	name := b.adapters[d.Key].Name
	return name != "" && name != d.Name
}

// formerNetwork returns the pool's network in which a device has had a parent link.
func (b builder) formerNetwork(d rdma.Device) (network rdma.Network, found bool) {
	for _, network := range b.entry.Networks {
		if slices.Contains(b.adapters[d.Key].Subnets, network.Host) {
			return network, true
		}
	}
	return rdma.Network{}, false
}

// historyOfInterface returns the history of the RDMA device of an interface that has none.
func (b builder) historyOfInterface(name string) History {
	history := NeverHad
	for key, h := range b.adapters {
		if slices.Contains(h.IfNames, name) && history != Had {
			history = b.lossOf(key, 0)
		}
	}
	return history
}

// installation names all that must be on the host's disk for a pool to serve, with the flags that tell where.
// A failure is the node's only if the same installation has worked before. It is empty if the pool needs nothing.
func (b builder) installation(members []Member) string {
	needsSpec := b.in.UseCDI || b.in.hasDRA()
	hasParent := slices.ContainsFunc(members, func(m Member) bool { return len(m.Parents) > 0 })
	needsHook := (b.entry.Memlock > 0 || hasParent) && !b.in.NoHookDir
	switch {
	case len(members) == 0:
		return ""
	case needsHook:
		return fmt.Sprintf("spec: %t, hook: %s", needsSpec, b.in.HookDir)
	case needsSpec:
		return "spec"
	}
	return ""
}

// lastInstallation returns the installation that has worked last.
func (b builder) lastInstallation(members []Member) string {
	hasFailed := b.in.Unwritten[b.entry.Resource()] != ""
	if hasFailed || len(members) == 0 {
		return b.before.Installed
	}
	return b.installation(members)
}

// returnDeadlines returns the times at which a problem that is Returning may stop being so.
func (b builder) returnDeadlines(problems []Problem) []time.Time {
	var deadlines []time.Time
	for _, problem := range problems {
		if problem.History != Returning {
			continue
		}
		deadlines = append(deadlines, b.in.BootTime.Add(returnTime))
		if since := b.adapters[problem.Subject].FaultSince; !since.IsZero() {
			deadlines = append(deadlines, since.Add(b.gracePeriod()), since.Add(briefTime))
		}
	}
	return deadlines
}

// hasPoolFailed reports whether the node is to blame for a problem that belongs to none of the pool's adapters on the host.
func hasPoolFailed(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool {
		isOfPool := slices.Contains([]Cause{Lost, Left, Dead, Missing, Exclusive, NoCDISpec}, p.Cause)
		return isOfPool && p.Blame() == BlameNode
	})
}
