package report

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Diff tells what an edit of the config would change on one node. It has only the pools that change.
// Its JSON form is public.
type Diff struct {
	// Node and Config name what is compared, where there are several.
	Node   string   `json:"node,omitempty"`
	Config string   `json:"config,omitempty"`
	Pools  []Change `json:"pools"`
	// Settings are the changes outside the pools, each as -KEY=OLD or +KEY=NEW.
	Settings []string `json:"settings"`
	// Emptied names the pools that stay in the config, and would lose all of their healthy slots.
	Emptied []string `json:"emptied"`
	// Stranded names the pools that the node would stop serving to kubelet.
	// The containers that hold slots of these pools could not restart.
	Stranded []string `json:"stranded"`
}

// A Change is one pool before and after. A side is nil if the node does not offer the pool.
type Change struct {
	Resource string `json:"resource"`
	Before   *Offer `json:"before"`
	After    *Offer `json:"after"`
	// Warnings are those that the edit brings. They also tell why it withholds a device.
	Warnings []string `json:"warnings,omitempty"`
}

// An Offer is what a pool gives. Files and Variables are those of a pod with every device.
type Offer struct {
	AllocationMode string            `json:"allocationMode"`
	APIs           []config.API      `json:"apis"`
	NUMAHints      bool              `json:"numaHints"`
	RDMAHcaMax     int               `json:"rdmaHcaMax"`
	HealthySlots   int               `json:"healthySlots"`
	UnhealthySlots int               `json:"unhealthySlots"`
	Cause          pool.Cause        `json:"cause,omitempty"`
	Problem        string            `json:"problem,omitempty"`
	Devices        []string          `json:"devices"`
	Files          []string          `json:"files"`
	Variables      map[string]string `json:"variables"`
	// Rules are the other keys of the pool's entry in the config, each in a standard form.
	// They show an edit that changes nothing on the host as it is now, but may do so later.
	Rules map[string]string `json:"rules"`
}

// A Side is a config, with what it gives on a host.
type Side struct {
	Config   *config.Config
	Snapshot *pool.Snapshot
}

// Compare tells what changes between two configs on one host.
func Compare(before, after Side) Diff {
	diff := Diff{Pools: []Change{}, Emptied: []string{}, Stranded: []string{}} // in JSON a list is never null
	diff.Settings = append([]string{}, plusMinus(settingsOf(before.Config), settingsOf(after.Config))...)
	for _, resource := range resourcesOf(after.Snapshot, before.Snapshot) {
		old, next := before.Snapshot.Pool(resource), after.Snapshot.Pool(resource)
		change := Change{Resource: resource, Before: offerOf(old), After: offerOf(next), Warnings: newWarnings(old, next)}
		isAdded, isRemoved := old == nil, next == nil
		if isAdded || isRemoved || change.details() != "" {
			diff.Pools = append(diff.Pools, change)
		}
		staysInConfig := slices.Contains(after.Config.Resources(), resource)
		stopsTakingPods := takesPods(old) && !takesPods(next)
		if staysInConfig && stopsTakingPods {
			diff.Emptied = append(diff.Emptied, resource)
		}
		if isRemoved && len(old.Slots) > 0 {
			diff.Stranded = append(diff.Stranded, resource)
		}
	}
	return diff
}

// resourcesOf returns the resource of each pool in some snapshots, once.
func resourcesOf(snapshots ...*pool.Snapshot) []string {
	var resources []string
	for _, s := range snapshots {
		for _, p := range s.Pools {
			if !slices.Contains(resources, p.Config.Resource()) {
				resources = append(resources, p.Config.Resource())
			}
		}
	}
	return resources
}

// newWarnings takes nil for a pool that the node does not offer.
func newWarnings(before, after *pool.Pool) []string {
	all := func(p *pool.Pool) []string {
		if p == nil {
			return nil
		}
		warnings := slices.Clone(p.Warnings)
		for _, problem := range p.DeviceProblems {
			if problem.Cause == pool.Withheld && !problem.InPoolProblem {
				warnings = append(warnings, problem.Message())
			}
		}
		return warnings
	}
	known := all(before)
	return slices.DeleteFunc(all(after), func(warning string) bool { return slices.Contains(known, warning) })
}

func takesPods(p *pool.Pool) bool { return p != nil && !p.MainProblem().Exists() }

func settingsOf(c *config.Config) []string {
	return []string{
		fmt.Sprint("periodicUpdateInterval=", c.RescanInterval.Seconds()),
		fmt.Sprint("setLinksUp=", c.SetLinksUp),
	}
}

// offerOf returns nil for a nil pool.
func offerOf(p *pool.Pool) *Offer {
	if p == nil {
		return nil
	}
	record := p.GrantOf(p.Members)
	o := &Offer{
		AllocationMode: p.Config.Mode(),
		APIs:           slices.Sorted(slices.Values(p.Config.APIs)),
		NUMAHints:      p.Config.NUMAHints,
		RDMAHcaMax:     p.Config.Slots,
		Cause:          p.MainProblem().Cause,
		Problem:        p.MainProblem().Message(),
		Devices:        []string{},
		Files:          append([]string{}, record.Files...),
		Variables:      map[string]string{},
		Rules:          rulesOf(p.Config),
	}
	o.HealthySlots, o.UnhealthySlots = slot.Count(p.Slots)
	for _, m := range p.Members {
		o.Devices = append(o.Devices, m.Device.Name)
	}
	if len(p.Members) > 0 {
		o.Variables = record.Env
	}
	return o
}

// plusMinus returns -ITEM for each item that is only in before, and then +ITEM for each that is only in after.
func plusMinus(before, after []string) []string {
	var changes []string
	for _, item := range before {
		if !slices.Contains(after, item) {
			changes = append(changes, "-"+item)
		}
	}
	for _, item := range after {
		if !slices.Contains(before, item) {
			changes = append(changes, "+"+item)
		}
	}
	return changes
}
