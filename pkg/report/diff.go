package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Diff has only the pools that change. Its JSON form is public.
type Diff struct {
	Pools []Change `json:"pools"`
}

// A Change is one pool before and after. A side is nil if the node does not offer the pool.
type Change struct {
	Resource string `json:"resource"`
	Before   *Offer `json:"before"`
	After    *Offer `json:"after"`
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
}

// Compare tells what changes for pods between two snapshots of one host.
func Compare(before, after *pool.Snapshot) Diff {
	diff := Diff{Pools: []Change{}}
	seen := map[string]bool{}
	for _, p := range slices.Concat(after.Pools, before.Pools) {
		resource := p.Config.Resource()
		change := Change{resource, offerOf(before.Pool(resource)), offerOf(after.Pool(resource))}
		if !seen[resource] && (change.Before == nil || change.After == nil || change.details() != "") {
			diff.Pools = append(diff.Pools, change)
		}
		seen[resource] = true
	}
	return diff
}

func offerOf(p *pool.Pool) *Offer {
	if p == nil {
		return nil
	}
	grant := p.GrantOf(p.Members)
	o := &Offer{
		AllocationMode: p.Config.Mode(), APIs: append([]config.API{}, p.Config.APIs...), NUMAHints: p.Config.NUMAHints, RDMAHcaMax: p.Config.Slots,
		Cause: p.MainProblem().Cause, Problem: p.MainProblem().Message, Devices: []string{}, Files: append([]string{}, grant.Files...), Variables: map[string]string{},
	}
	o.HealthySlots, o.UnhealthySlots = slot.Count(p.Slots)
	for _, m := range p.Members {
		o.Devices = append(o.Devices, m.Device.Name)
		o.Variables = grant.Env
	}
	return o
}

// Text returns the diff for a terminal.
func (d Diff) Text() string {
	if len(d.Pools) == 0 {
		return "Nothing would change on this node.\n"
	}
	var out strings.Builder
	for _, c := range d.Pools {
		what := "changes"
		if c.Before == nil {
			what = "is added"
		} else if c.After == nil {
			what = "is removed"
		}
		out.WriteString(wording.Wrap("", c.Resource+" "+what) + c.details())
	}
	return out.String()
}

func (c Change) details() string {
	before, after := cmp.Or(c.Before, &Offer{}), cmp.Or(c.After, &Offer{})
	var out strings.Builder
	line := func(label, text string) {
		if text != "" {
			out.WriteString(wording.Wrap(fmt.Sprintf("  %-12s", label), text))
		}
	}
	line("slots", fromTo(before.slots(), after.slots()))
	if c.Before != nil && c.After != nil {
		line("mode", fromTo(before.AllocationMode, after.AllocationMode))
		line("rdmaHcaMax", fromTo(before.RDMAHcaMax, after.RDMAHcaMax))
		line("numaHints", fromTo(before.NUMAHints, after.NUMAHints))
		line("apis", fromTo(fmt.Sprint(before.APIs), fmt.Sprint(after.APIs)))
	}
	if before.Cause != after.Cause {
		line("problem", after.Problem)
	}
	line("devices", plusMinus(before.Devices, after.Devices))
	line("files", plusMinus(before.Files, after.Files))
	line("variables", plusMinus(before.assignments(), after.assignments()))
	return out.String()
}

func (o *Offer) slots() string {
	return fmt.Sprintf("%d of %d healthy", o.HealthySlots, o.HealthySlots+o.UnhealthySlots)
}

func (o *Offer) assignments() []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(o.Variables)) {
		list = append(list, name+"="+o.Variables[name])
	}
	return list
}

func fromTo[T comparable](before, after T) string {
	if before == after {
		return ""
	}
	return fmt.Sprint(before, " -> ", after)
}

func plusMinus(before, after []string) string {
	var words []string
	only := func(sign string, these, others []string) {
		for _, item := range these {
			if !slices.Contains(others, item) {
				words = append(words, sign+item)
			}
		}
	}
	only("-", before, after)
	only("+", after, before)
	return strings.Join(words, " ")
}
