package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Text returns the report for a terminal of 100 columns.
func (r Explanation) Text() string {
	var out strings.Builder
	if r.Node != "" {
		out.WriteString(wording.Wrap("Node ", r.Node))
	}
	for _, p := range r.Pools {
		out.WriteString(wording.Wrap("", p.summary()))
	}
	if len(r.Pools) == 0 {
		out.WriteString("The config has no pool.\n")
	}
	for _, warning := range r.Warnings {
		out.WriteString(wording.Wrap("warning  ", warning))
	}
	out.WriteString("\n" + r.deviceTable())
	for _, p := range r.Pools {
		details := p.details() + r.holdersOf(p.Resource)
		if p.Offered && details != "" {
			out.WriteString("\n" + wording.Wrap("", p.Resource) + details)
		}
	}
	return out.String() + "\n" + r.origin()
}

// origin tells what the report was made from.
func (r Explanation) origin() string {
	source := "the node's files"
	if r.Running {
		source = "the running plugin"
	}
	var out strings.Builder
	line := func(label, value string) {
		if value != "" {
			out.WriteString(wording.Wrap(label, value))
		}
	}
	line("model    ", r.Model)
	line("config   ", r.ConfigHash)
	line("version  ", r.PluginVersion)
	line("source   ", source)
	return out.String()
}

// summary tells in one line what a pool offers.
func (p Pool) summary() string {
	if !p.Offered {
		return p.Resource + ": not offered: " + p.Problem
	}
	var offers []string
	isOnlyForDRA := p.ClaimableDevices != nil && len(p.APIs) == 1
	if !isOnlyForDRA {
		offers = append(offers, fmt.Sprintf("%d of %d slots healthy", p.HealthySlots, p.HealthySlots+p.UnhealthySlots))
	}
	if p.SlotsInUse != nil {
		offers = append(offers, inUse(*p.SlotsInUse, p.AtMost))
	}
	if p.ClaimableDevices != nil {
		offers = append(offers, fmt.Sprintf("%d claimable through DRA", *p.ClaimableDevices))
	}
	text := fmt.Sprintf("%s: %s (%s), devices: %d",
		p.Resource, strings.Join(offers, ", "), p.AllocationMode, len(p.Members))
	if len(p.Warnings) > 0 {
		text += fmt.Sprintf(", warnings: %d", len(p.Warnings))
	}
	return text
}

func inUse(slots int, isUpperBound bool) string {
	if isUpperBound && slots > 0 {
		return fmt.Sprintf("at most %d in use", slots)
	}
	return fmt.Sprintf("%d in use", slots)
}

// details returns the lines under a pool's name: its problem, warnings, networks and devices.
func (p Pool) details() string {
	var text string
	if p.Problem != "" {
		text += wording.Wrap("  problem  ", p.Problem)
	}
	for _, warning := range p.Warnings {
		text += wording.Wrap("  warning  ", warning)
	}
	if p.InDoubt {
		text += wording.Wrap("  note     ", Doubt)
	}
	for _, parent := range p.Parents {
		text += wording.Wrap("  network  ", parent.summary())
		if parent.SwitchRoute != "" {
			text += wording.Wrap("           ", "the switch needs the route "+parent.SwitchRoute)
		}
		if parent.OnLinkRoute != "" {
			text += wording.Wrap("           ", "for pods to reach other networks, the gateway needs a route to "+parent.OnLinkRoute+" on this link")
		}
	}
	return text + verdicts("  in       ", p.Members) + verdicts("  out      ", p.LeftOut)
}

// summary tells in one line what the pods on a parent get.
func (p Parent) summary() string {
	kind := "range"
	if p.Shape == rdma.ShapeL2 || p.Shape == rdma.ShapeRouted {
		kind = "block"
	}
	gateway := "no gateway"
	if p.HasGateway {
		gateway = "the gateway " + cmp.Or(p.Gateway, "of that link")
	}
	return fmt.Sprintf("%s: on %s, with the %s %s (%s) and %s", p.Device, p.Netdev, kind, cmp.Or(p.Range, "that follows from the link's address"), p.Shape, gateway)
}

// verdicts puts the devices that have the same reason on one line. If their reasons differ only in the devices'
// own names or addresses, the line has their group's shorter reason. The table of devices shows those values.
func verdicts(label string, all []Verdict) string {
	var groups []string
	members := map[string][]Verdict{}
	for _, v := range all {
		group := cmp.Or(v.Group, v.Reason)
		if members[group] == nil {
			groups = append(groups, group)
		}
		members[group] = append(members[group], v)
	}
	var out strings.Builder
	for _, group := range groups {
		var names []string
		reason := members[group][0].Reason
		for _, v := range members[group] {
			names = append(names, v.Device)
			if v.Reason != reason {
				reason = group
			}
		}
		out.WriteString(wording.Wrap(label, strings.Join(names, ", ")+": "+reason))
	}
	return out.String()
}
