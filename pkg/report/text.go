package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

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
		if details := p.details(); p.Offered && details != "" {
			out.WriteString("\n" + wording.Wrap("", p.Resource) + details)
		}
	}
	return out.String()
}

func (r Explanation) deviceTable() string {
	if len(r.Devices) == 0 {
		return "This host has no RDMA device.\n"
	}
	identities := [][]string{{"DEVICE", "KIND", "PCI ADDRESS", "ID", "DRIVER", "BOARD", "NUMA"}}
	links := [][]string{{"DEVICE", "PORTS", "NETDEVS"}}
	for _, d := range r.Devices {
		var id, numaNode string
		if d.Vendor != "" {
			id = d.Vendor + ":" + d.DeviceID
		}
		if d.NUMANode >= 0 {
			numaNode = strconv.Itoa(d.NUMANode)
		}
		identities = append(identities, []string{d.Name, d.Kind, d.PCIAddress, id, d.Driver, d.BoardID, numaNode})
		links = append(links, []string{d.Name, portsCell(d.Ports), strings.Join(d.Netdevs, " ")})
	}
	return table(identities) + "\n" + table(links)
}

// table aligns all columns but the last, and wraps the last one beside them.
func table(rows [][]string) string {
	var aligned, out strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row[:len(row)-1] {
			fmt.Fprint(columns, wording.Safe(cmp.Or(cell, "-")), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // a Builder does not fail
	starts := strings.Split(aligned.String(), "\n")
	for i, row := range rows {
		last := cmp.Or(row[len(row)-1], "-")
		out.WriteString(wording.Wrap(starts[i], last))
	}
	return out.String()
}

var shortLinkTypes = map[string]string{"infiniband": " ib", "ether": " eth"}

// portsCell joins the ports that are alike, as "1 ib ACTIVE 400G, 2-4,6 ib DOWN".
func portsCell(ports []Port) string {
	var kinds []string
	numbers := map[string][]int{}
	for _, p := range ports {
		kind := shortLinkTypes[p.LinkType] + " " + p.State
		if p.RateGbps > 0 {
			kind += fmt.Sprintf(" %gG", p.RateGbps)
		}
		if numbers[kind] == nil {
			kinds = append(kinds, kind)
		}
		numbers[kind] = append(numbers[kind], p.Number)
	}
	for i, kind := range kinds {
		kinds[i] = runs(numbers[kind]) + kind
	}
	return strings.Join(kinds, ", ")
}

// runs writes ascending numbers with ranges, as "2-4,6".
func runs(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts = append(parts, part)
		numbers = numbers[n:]
	}
	return strings.Join(parts, ",")
}

func (p Pool) summary() string {
	if !p.Offered {
		return p.Resource + ": not offered: " + p.Problem
	}
	var offers []string
	isOnlyForDRA := p.ClaimableDevices != nil && len(p.APIs) == 1
	if !isOnlyForDRA {
		offers = append(offers, fmt.Sprintf("%d of %d slots healthy", p.HealthySlots, p.HealthySlots+p.UnhealthySlots))
	}
	if p.SlotsInUse != nil && p.AtMost && *p.SlotsInUse > 0 {
		offers = append(offers, fmt.Sprintf("at most %d in use", *p.SlotsInUse))
	} else if p.SlotsInUse != nil {
		offers = append(offers, fmt.Sprintf("%d in use", *p.SlotsInUse))
	}
	if p.ClaimableDevices != nil {
		offers = append(offers, fmt.Sprintf("%d claimable through DRA", *p.ClaimableDevices))
	}
	text := fmt.Sprintf("%s: %s (%s), devices: %d", p.Resource, strings.Join(offers, ", "), p.AllocationMode, len(p.Members))
	if len(p.Warnings) > 0 {
		text += fmt.Sprintf(", warnings: %d", len(p.Warnings))
	}
	return text
}

func (p Pool) details() string {
	var text string
	if p.Problem != "" {
		text += wording.Wrap("  problem  ", p.Problem)
	}
	for _, warning := range p.Warnings {
		text += wording.Wrap("  warning  ", warning)
	}
	for _, parent := range p.Parents {
		block := cmp.Or(parent.Block, "that its address picks")
		text += wording.Wrap("  network  ", fmt.Sprintf("%s: on %s, with the block %s", parent.Device, parent.Netdev, block))
	}
	return text + verdicts("  in       ", p.Members) + verdicts("  out      ", p.LeftOut)
}

// verdicts puts the devices that have the same reason on one line. If their reasons differ only in the devices'
// own values, the line has their group's shorter reason. The table of devices shows those values.
func verdicts(label string, all []Verdict) string {
	var groups []string
	members := map[string][]Verdict{}
	for _, v := range all {
		group := cmp.Or(v.group, v.Reason)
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
