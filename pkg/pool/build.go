// Package pool turns a config and a host's devices into slots, health, grants
// and preferences. It does no I/O, and is given the time.
package pool

import (
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Input is everything that pools depend on.
type Input struct {
	Config *config.Config
	Host   rdma.Host
	// ScanError is set while no scan has worked, so that Host is empty.
	ScanError error
	// Labels are the node's. They are nil while unknown.
	Labels map[string]string
	// Held lists, by resource, the slots that pods hold.
	Held map[string][]slot.Range
	// Readmitted lists those of them that kubelet may ask for again, since it started at KubeletStart.
	Readmitted   map[string][]slot.Range
	KubeletStart time.Time
	// BootID changes with each boot of the host. It is empty if unknown.
	BootID string
	// BootTime is when the host booted, or zero.
	BootTime time.Time
	// HasPeer tells that another instance serves some of the config's resources, as during an upgrade.
	HasPeer bool
	// Memory is that of the previous snapshot, or of the previous instance.
	Memory Memory
	// APIs has an entry for each API of this binary. It tells why the cluster cannot use that API, or is empty.
	APIs map[config.API]string
	// UseCDI tells that slots need the CDI specs too. Claims always do.
	UseCDI bool
	// LacksHookDir tells that this instance cannot install the hook.
	LacksHookDir bool
	// Unwritten tells, by resource, why a pool's CDI spec or its hook could not be written.
	Unwritten map[string]string
}

func (in Input) isBooting(now time.Time) bool { return now.Before(in.BootTime.Add(bootingTime)) }

// A Snapshot is the state of all pools at one time. Nothing in it changes afterwards.
type Snapshot struct {
	Host  rdma.Host
	Pools []*Pool
	// Absent tells why each other resource of the config is not here.
	Absent []Problem
	// Problem tells why the config does not suit this binary.
	Problem Problem
	Memory  Memory
	// Expires is when the same input would give another result, or zero.
	Expires time.Time
}

// Build returns the snapshot that follows prev, which is nil at start.
func Build(prev *Snapshot, in Input, now time.Time) *Snapshot {
	s := &Snapshot{Host: in.Host, Memory: in.Memory.after(in, now)}
	if _, has := in.APIs[config.DRA]; has {
		s.Problem = UnusedDRA(in.Config)
	}
	room := config.MaxSlots
	for _, c := range s.choose(prev, in) {
		resource := c.Resource()
		p := newPool(c, in, s.Memory, now)
		room -= p.layOutSlots(prev.Pool(resource), in, room, now)
		s.Pools = append(s.Pools, p)
		s.Memory.Pools[resource] = p.memory
	}
	shareLists(s.Through(config.DevicePlugin))
	for _, p := range s.Pools {
		p.warn(p.slotGrant(p.Members).Warnings()...)
	}
	for _, absent := range s.Absent {
		memory, known := in.Memory.Pools[absent.Subject]
		// A faulty entry that was remembered would count as served, and be restored at the next start.
		if known && absent.Cause != FaultyEntry && s.Pool(absent.Subject) == nil {
			s.Memory.Pools[absent.Subject] = memory
		}
	}
	if in.ScanError != nil {
		s.Memory = in.Memory // an empty host that was never seen teaches nothing
	}
	s.retirePools(prev, now)
	s.Expires = s.nextDeadline(now)
	return s
}

// Settle returns the snapshot that follows once the pools' waits and grace periods
// are over, if nothing else changes. Flaps that count now still count in it.
func Settle(in Input, now time.Time) *Snapshot {
	s := Build(nil, in, now)
	for due := s.nextWaitEnds(now); !due.IsZero(); due = s.nextWaitEnds(due) {
		in.Memory = s.Memory
		s = Build(s, in, due)
	}
	return s
}

// Pool returns the pool of a resource, or nil. A nil snapshot has none.
func (s *Snapshot) Pool(resource string) *Pool {
	if s == nil {
		return nil
	}
	for _, p := range s.Pools {
		if p.Config.Resource() == resource {
			return p
		}
	}
	return nil
}

// Through returns the pools that are offered through an API. A nil snapshot has none.
func (s *Snapshot) Through(api config.API) []*Pool {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Pools), func(p *Pool) bool { return !p.Through(api) })
}

// newPool decides membership and health. Its slots are laid out afterwards.
func newPool(c config.Pool, in Input, current Memory, now time.Time) *Pool {
	_, hasDRA := in.APIs[config.DRA]
	p := &Pool{
		Config: c, APIs: in.apisOf(c), variables: c.Variables(), host: in.Host, bootID: in.BootID,
		keepsSpec: in.UseCDI || hasDRA, hookIsUndefined: current.HookUndefined,
		apiProblems: map[config.API]Problem{}, peers: map[string][]Member{}, memory: newPoolMemory(c),
	}
	p.wholeGrant = sync.OnceValue(func() Grant {
		g := p.slotGrant(p.Members)
		g.Receipt = p.receipt(p.Members)
		return g
	})
	matcher, before := selector.Compile(c.Include, c.Exclude), in.Memory.Pools[c.Resource()]
	p.selectMembers(matcher, in.Memory, current.Arrived, now)
	p.applyUplinkRule(current.Uplink, in, now)
	p.indexMembers()
	p.carryOverDevices(before, matcher, in.Host)
	p.applyHealthRule(before, current.Ports, now)
	p.countAwaited(before)
	if in.ScanError == nil {
		p.trackParents(before)
		p.findTroubles(in.Host)
		p.findAbsent(matcher, current.Accepted)
	}
	p.diagnose(in)
	p.checkAPIs(in)
	p.findWarnings(matcher, in.Host)
	p.blameEdit(before)
	return p
}

// retirePools keeps each pool that has left the config for as long as its IDs linger.
func (s *Snapshot) retirePools(prev *Snapshot, now time.Time) {
	if prev == nil {
		return
	}
	for _, old := range prev.Pools {
		if s.Pool(old.Config.Resource()) != nil {
			continue
		}
		p := &Pool{Config: old.Config, APIs: old.APIs, host: s.Host, bootID: old.bootID}
		p.fail(Retired, "it is no longer configured for this node")
		if p.keepWithdrawn(old, nil, now); len(p.Slots) > 0 {
			s.Pools = append(s.Pools, p)
		}
	}
}

// nextDeadline returns when a wait, a flap or a lingering ID runs out, or zero.
func (s *Snapshot) nextDeadline(now time.Time) time.Time {
	times := []time.Time{s.nextWaitEnds(now)}
	for _, r := range s.Memory.Ports {
		times = append(times, r.ChangedAt.Add(flapWindow))
	}
	for _, p := range s.Pools {
		for _, l := range p.lingering {
			times = append(times, l.until)
		}
	}
	return firstAfter(now, times)
}

// nextWaitEnds returns when a grace period or another wait of a pool runs out, or zero.
func (s *Snapshot) nextWaitEnds(now time.Time) time.Time {
	var times []time.Time
	for _, p := range s.Pools {
		times = append(times, p.deadlines...)
	}
	return firstAfter(now, times)
}

// firstAfter returns zero if none of the times is after now.
func firstAfter(now time.Time, times []time.Time) (first time.Time) {
	for _, t := range times {
		if t.After(now) && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
