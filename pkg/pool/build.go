// Package pool turns a config and a host's devices into slots, health, grants
// and preferences. It does no I/O, and is given the time.
//
// Start at [Build], and at newPool in stages.go.
package pool

import (
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Input is everything that pools depend on.
type Input struct {
	Config *config.Config
	Host   rdma.Host
	// ScanError is set while no scan has worked. Host is then empty.
	ScanError error
	// Labels are the node's. They are nil while they are unknown.
	Labels map[string]string
	// Memory is that of the previous snapshot, or of the previous instance.
	Memory Memory

	// Held lists, by resource, the slots that pods hold.
	Held map[string][]slot.Range
	// Readmitted lists the slots that pods held when kubelet started, at KubeletStart. kubelet admits those pods again.
	Readmitted   map[string][]slot.Range
	KubeletStart time.Time
	// PodAddresses is nil until it has been read. See [Snapshot.NeedsPodAddresses].
	PodAddresses *PodAddresses

	// BootID changes with each boot of the host. It is empty if unknown.
	BootID string
	// BootTime is when the host booted, or zero.
	BootTime time.Time

	// HasPeer tells that another instance serves some of the config's resources, as during an upgrade.
	HasPeer bool
	// APIs has an entry for each API of this binary. The value tells why the cluster cannot use that API, or is empty.
	APIs map[config.API]string
	// UseCDI tells that slots need the CDI specs too. Claims always do.
	UseCDI bool
	// NoHookDir tells that this instance cannot install the hook.
	NoHookDir bool
	// HookDir is where this instance installs the hook.
	HookDir string
	// Unwritten tells, by resource, why a pool's CDI spec or its hook could not be written.
	Unwritten map[string]string
	// UndefinedHooks are the CDI names of the hook that pods hold, and that could not be written.
	UndefinedHooks []string
	// HookResults are what the hook has recorded.
	HookResults grant.HookResults
	// HookHolders has, by a CDI name of the hook, the IDs of those that hold it. Some may have ended.
	// HookHoldersAreComplete tells that no other pod holds such a name.
	HookHolders            map[string][]string
	HookHoldersAreComplete bool

	// fabric has all networks of Config. Build sets it.
	fabric []rdma.Network
}

func (in Input) isBooting(now time.Time) bool { return now.Before(in.BootTime.Add(bootingTime)) }

func (in Input) hasDRA() bool {
	_, has := in.APIs[config.DRA]
	return has
}

// Build returns the snapshot that follows prev, which is nil at start.
func Build(prev *Snapshot, in Input, now time.Time) *Snapshot {
	entries, absent := chooseEntries(prev, in)
	in.fabric = in.Config.Networks()
	s := &Snapshot{
		Host: in.Host, Fabric: in.fabric, Absent: absent, Memory: in.Memory.afterScan(in, now), HookResults: in.HookResults, bootID: in.BootID,
	}
	if in.hasDRA() {
		s.Problem = UnusedDRA(in.Config)
	}

	adapters := s.Memory.Adapters.withStandIns()
	room := config.MaxSlots
	for _, entry := range entries {
		p := newPool(entry, in, s.Memory, adapters, now)
		room -= p.layOutSlots(prev.Pool(entry.Resource()), in, room, now)
		s.Pools = append(s.Pools, p)
	}
	shareLists(s.Through(config.DevicePlugin))
	for _, p := range s.Pools {
		p.Warnings = unique(append(p.Warnings, p.listWarnings()...))
	}

	s.Memory.Pools = memoriesOf(s.Pools, absent, in.Memory)
	s.Memory.Adapters = s.Memory.Adapters.afterPools(s.Pools, in.Config, now)
	if s.knowsWhatIsWanted(in, now) {
		s.Memory.Adapters.forgetUnwanted(s)
	}
	s.Memory.Failed = in.Memory.failedAfter(s.Pools)
	if in.ScanError != nil {
		s.Memory = in.Memory // the host is empty only because it was never seen
	}
	s.Pools = append(s.Pools, retiredPools(prev, s, now)...)
	s.Expires = s.nextDeadline(now)
	s.Undecided = s.isUndecided(in)
	return s
}

// knowsWhatIsWanted is false while an adapter may be in no pool only because it still lacks its name, or the node its labels.
func (s *Snapshot) knowsWhatIsWanted(in Input, now time.Time) bool {
	return !s.Memory.isJustRebooted(in, now) && !s.awaitsFacts() && !s.Host.Exclusive
}

// Settle returns the snapshot that follows once the pools' waits and grace periods
// are over, if nothing else changes. Flaps that count now still count in that snapshot.
func Settle(in Input, now time.Time) *Snapshot {
	s := Build(nil, in, now)
	for due := s.nextWaitEnds(now); !due.IsZero(); due = s.nextWaitEnds(due) {
		in.Memory = s.Memory
		s = Build(s, in, due)
	}
	return s
}

// memoriesOf returns what to remember of each resource. One that is absent keeps what was known of it before.
func memoriesOf(pools []*Pool, absent []Problem, before Memory) map[string]poolMemory {
	memories := map[string]poolMemory{}
	for _, problem := range absent {
		memory, isKnown := before.Pools[problem.Subject]
		// A faulty entry that was remembered would count as served, and be restored at the next start.
		if isKnown && problem.Cause != FaultyEntry {
			memories[problem.Subject] = memory
		}
	}
	for _, p := range pools {
		memories[p.Config.Resource()] = p.memory
	}
	return memories
}

// retiredPools returns the pools of prev that next does not have, for as long as their IDs linger.
func retiredPools(prev, next *Snapshot, now time.Time) []*Pool {
	if prev == nil {
		return nil
	}
	var retired []*Pool
	for _, old := range prev.Pools {
		resource := old.Config.Resource()
		if next.Pool(resource) != nil {
			continue
		}
		p := &Pool{
			Config:  old.Config,
			APIs:    old.APIs,
			problem: Problem{Cause: Retired, Subject: resource, Fact: "it is no longer configured for this node"},
			host:    next.Host,
			bootID:  old.bootID,
		}
		p.setSlots(nil, lingeringSlots(nil, old, nil, now))
		if len(p.Slots) > 0 {
			retired = append(retired, p)
		}
	}
	return retired
}
