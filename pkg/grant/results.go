package grant

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// A HookCause tells why the hook has failed. The values appear in a metric.
type HookCause string

// The causes.
const (
	// BadCall tells that the runtime has not called the hook as its CDI spec says, or that the container has ended meanwhile.
	BadCall HookCause = "bad_call"
	// Sandboxed tells that the runtime is one such as Kata or gVisor.
	Sandboxed HookCause = "sandboxed"
	// LimitOverridden tells that the container has a lower limit of its own, and LimitRefused that the runtime may not raise one.
	LimitOverridden HookCause = "limit_overridden"
	LimitRefused    HookCause = "limit_refused"
	// NoParent tells that the adapter is gone, or has no address in the hostSubnet.
	NoParent HookCause = "no_parent"
	// ParentBusy tells that the parent has macvlans, or is itself a port of a bond or a bridge.
	ParentBusy HookCause = "parent_busy"
	// WrongMode tells that the parent has ipvlans in a mode in which RDMA cannot work.
	WrongMode HookCause = "wrong_mode"
	// SubnetInUse tells that the pod has an address in the podSubnet from another network.
	SubnetInUse HookCause = "subnet_in_use"
	NoAddress   HookCause = "no_address"
	// NoCarrier tells that no link of the pod is up, so that no probe can tell whether an address is free.
	NoCarrier HookCause = "no_carrier"
	// GIDsOfHost tells that the host's own addresses fill the GID table. NoGID is for any other address that gets no GID.
	GIDsOfHost HookCause = "gids_of_host"
	NoGID      HookCause = "no_gid"
	// NoIPVLAN tells that the kernel lacks that module. KernelRefused is for any other error of the kernel.
	NoIPVLAN      HookCause = "no_ipvlan"
	KernelRefused HookCause = "kernel_refused"
)

// HookCauses returns each cause.
func HookCauses() []HookCause {
	return []HookCause{
		BadCall, Sandboxed, LimitOverridden, LimitRefused, NoParent, ParentBusy, WrongMode,
		SubnetInUse, NoAddress, NoCarrier, GIDsOfHost, NoGID, NoIPVLAN, KernelRefused,
	}
}

// HookResults are what the hook leaves for the plugin, by CDI name. They may be shared, so do not change them.
type HookResults map[string]HookResult

// A HookResult is the record of one task.
type HookResult struct {
	// WorkedAt is when the task has last succeeded. To find an interface that a pod already has is no success.
	WorkedAt time.Time `json:"workedAt,omitzero"`
	// Failures has the last one of each cause, so that the failure of one pod does not hide that of the node.
	Failures map[HookCause]HookFailure `json:"failures,omitempty"`
}

// A HookFailure is the last of the failures that have one cause.
type HookFailure struct {
	At time.Time `json:"at"`
	// Fact tells what went wrong, and Fix what the operator can do.
	Fact string `json:"fact"`
	Fix  string `json:"fix,omitempty"`
	// Count is the number of all those failures.
	Count int `json:"count"`
}

// AfterSuccess returns the result once the task has succeeded.
func (r HookResult) AfterSuccess(now time.Time) HookResult {
	return HookResult{WorkedAt: now, Failures: r.Failures}
}

// AfterFailure returns the result once the task has failed. It sets the failure's Count.
func (r HookResult) AfterFailure(cause HookCause, failure HookFailure) HookResult {
	failures := map[HookCause]HookFailure{}
	maps.Copy(failures, r.Failures)
	failure.Count = failures[cause].Count + 1
	failures[cause] = failure
	return HookResult{WorkedAt: r.WorkedAt, Failures: failures}
}

// Of returns the newest success and the newest failures of a task, in whichever pool it has run.
func (all HookResults) Of(hook Hook) HookResult {
	newest := HookResult{Failures: map[HookCause]HookFailure{}}
	for name, result := range all {
		other, _ := ParseHook(name)
		other.Resource = hook.Resource
		if other != hook {
			continue
		}
		if result.WorkedAt.After(newest.WorkedAt) {
			newest.WorkedAt = result.WorkedAt
		}
		for cause, failure := range result.Failures {
			if failure.At.After(newest.Failures[cause].At) {
				newest.Failures[cause] = failure
			}
		}
	}
	return newest
}

// OfResource returns the results of one pool's tasks.
func (all HookResults) OfResource(resource string) HookResults {
	own := HookResults{}
	for _, name := range HookNamesOf(resource, slices.Collect(maps.Keys(all))) {
		own[name] = all[name]
	}
	return own
}

// Count returns how many failures have had a cause.
func (all HookResults) Count(cause HookCause) int {
	count := 0
	for _, result := range all {
		count += result.Failures[cause].Count
	}
	return count
}

// storedResults is the content of the hook's file.
type storedResults struct {
	Version int         `json:"version"`
	Results HookResults `json:"results"`
}

// Encode returns the stored form.
func (all HookResults) Encode() ([]byte, error) {
	return json.Marshal(storedResults{Version: version, Results: all})
}

// DecodeHookResults is the inverse of [HookResults.Encode]. Data that is damaged, or of a later version, has no results.
func DecodeHookResults(data []byte) HookResults {
	var stored storedResults
	if err := json.Unmarshal(data, &stored); err != nil || stored.Version != version {
		return nil
	}
	return stored.Results
}
