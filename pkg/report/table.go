package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// deviceTable lists the devices in three tables, since one would be too wide for a terminal.
func (r Explanation) deviceTable() string {
	if len(r.Devices) == 0 {
		return "This host has no RDMA device.\n"
	}
	identities := [][]string{{"DEVICE", "KIND", "PCI ADDRESS", "ID", "DRIVER", "BOARD", "NUMA"}}
	links := [][]string{{"DEVICE", "PORTS", "NETDEVS"}}
	settings := [][]string{{"DEVICE", "FIRMWARE", "PCIE", "MTU", "P_KEY", "SUBNETS"}}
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
		settings = append(settings, settingsRow(d))
	}
	return table(identities) + "\n" + table(links) + "\n" + table(settings)
}

// settingsRow has each value of a device's ports once.
func settingsRow(d Device) []string {
	var pcie string
	if len(d.PCIe) > 0 {
		pcie = d.PCIe[0].String()
	}
	var mtus, keys, subnets []string
	for _, p := range d.Ports {
		if p.MTU > 0 {
			mtus = append(mtus, strconv.Itoa(p.MTU))
		}
		if p.PKey != "" {
			keys = append(keys, p.PKey+" "+p.Membership)
		}
		for _, subnet := range p.Subnets {
			subnets = append(subnets, subnet.String())
		}
	}
	return []string{d.Name, d.Firmware, pcie, joinDistinct(mtus), joinDistinct(keys), joinDistinct(subnets)}
}

func joinDistinct(values []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(values))), ", ")
}

// String gives the link's present width and speed, as "x16 at 32 GT/s".
func (l PCIeLink) String() string { return fmt.Sprintf("x%d at %g GT/s", l.Width, l.Speed) }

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
