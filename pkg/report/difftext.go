package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Text returns the diff for a terminal.
func (d Diff) Text() string {
	var out strings.Builder
	if heading := strings.Trim(d.Node+", "+d.Config, ", "); heading != "" {
		out.WriteString(wording.Wrap("== ", heading))
	}
	if len(d.Settings) > 0 {
		out.WriteString(wording.Wrap("settings      ", strings.Join(d.Settings, " ")))
	} else if len(d.Pools) == 0 {
		out.WriteString("Nothing would change on this node.\n")
	}
	for _, c := range d.Pools {
		out.WriteString(wording.Wrap("", c.heading()) + c.details())
	}
	for _, resource := range d.Stranded {
		const format = "the containers of pods that hold %s could not restart: keep the pool until those pods have ended"
		out.WriteString(wording.Wrap("warn  ", fmt.Sprintf(format, resource)))
	}
	for _, resource := range d.Emptied {
		const format = "%s would lose all of its healthy slots: if you want that, add --may-empty %[1]s"
		out.WriteString(wording.Wrap("FAIL  ", fmt.Sprintf(format, resource)))
	}
	return out.String()
}

func (c Change) heading() string {
	switch {
	case c.Before == nil:
		return c.Resource + " is added"
	case c.After == nil:
		return c.Resource + " is removed"
	}
	return c.Resource + " changes"
}

// details returns a line for each part of the pool that changes, or "" if nothing does.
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
		line("rules", listChanges(assignments(before.Rules), assignments(after.Rules)))
	}
	if before.Cause != after.Cause {
		line("problem", after.Problem)
	}
	line("devices", listChanges(before.Devices, after.Devices))
	line("files", listChanges(before.Files, after.Files))
	line("variables", listChanges(assignments(before.Variables), assignments(after.Variables)))
	for _, warning := range c.Warnings {
		line("warning", warning)
	}
	return out.String()
}

func (o *Offer) slots() string {
	return fmt.Sprintf("%d of %d healthy", o.HealthySlots, o.HealthySlots+o.UnhealthySlots)
}

// assignments returns NAME=VALUE for each entry, in order of the names.
func assignments(values map[string]string) []string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, name+"="+values[name])
	}
	return list
}

// fromTo returns "BEFORE -> AFTER", or "" if the two are equal.
func fromTo[T comparable](before, after T) string {
	if before == after {
		return ""
	}
	return fmt.Sprint(before, " -> ", after)
}

func listChanges(before, after []string) string { return strings.Join(plusMinus(before, after), " ") }
