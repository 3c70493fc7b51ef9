package explain

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/terminal"
)

// Text returns the report for a terminal of 100 columns.
func (r Report) Text() string {
	var out strings.Builder
	out.WriteString(r.deviceTable())
	for _, p := range r.Pools {
		out.WriteString("\n" + p.text())
	}
	if len(r.Pools) == 0 {
		out.WriteString("\nThe config has no pool.\n")
	}
	return out.String()
}

func (r Report) deviceTable() string {
	if len(r.Devices) == 0 {
		return "This host has no RDMA device.\n"
	}
	// The last column is wrapped, so it joins the table once the others have their widths.
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "DEVICE\tPCI ADDRESS\tID\tDRIVER\tNUMA\tPORTS\t")
	netdevs := []string{"NETDEVS"}
	for _, d := range r.Devices {
		id, node := "-", "-"
		if d.Vendor != "" {
			id = d.Vendor + ":" + d.DeviceID
		}
		if d.NUMANode >= 0 {
			node = strconv.Itoa(d.NUMANode)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\t%s\t\n",
			terminal.Safe(d.Name), cmp.Or(d.PCIAddress, "-"), id, cmp.Or(d.Driver, "-"), node, portsCell(d.Ports))
		netdevs = append(netdevs, cmp.Or(strings.Join(d.Netdevs, " "), "-"))
	}
	_ = columns.Flush() // a Builder does not fail
	var out strings.Builder
	for i, row := range strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n") {
		out.WriteString(terminal.Wrap(row, netdevs[i]))
	}
	return out.String()
}

// portsCell joins neighbours that are alike, as "1 ib ACTIVE, 2-4 ib DOWN".
func portsCell(ports []Port) string {
	var runs []string
	for len(ports) > 0 {
		first, n := ports[0], 1
		for n < len(ports) && ports[n].LinkType == first.LinkType && ports[n].State == first.State {
			n++
		}
		numbers := strconv.Itoa(first.Number)
		if n > 1 {
			numbers += "-" + strconv.Itoa(ports[n-1].Number)
		}
		layer := map[string]string{"infiniband": " ib", "ether": " eth"}[first.LinkType]
		runs, ports = append(runs, numbers+layer+" "+first.State), ports[n:]
	}
	return strings.Join(runs, ", ")
}

func (p Pool) text() string {
	if !p.Offered {
		return terminal.Wrap("", p.Resource+": not offered: "+p.Problem)
	}
	text := terminal.Wrap("", fmt.Sprintf("%s: %d of %d slots healthy (%s)",
		p.Resource, p.HealthySlots, p.HealthySlots+p.UnhealthySlots, p.AllocationMode))
	if p.Problem != "" {
		text += terminal.Wrap("  problem  ", p.Problem)
	}
	for _, warning := range p.Warnings {
		text += terminal.Wrap("  warning  ", warning)
	}
	return text + verdicts("  in       ", p.Members) + verdicts("  out      ", p.LeftOut)
}

// verdicts puts devices that have the same reason on one line.
func verdicts(label string, all []Verdict) string {
	var reasons []string
	devices := map[string][]string{}
	for _, v := range all {
		if devices[v.Reason] == nil {
			reasons = append(reasons, v.Reason)
		}
		devices[v.Reason] = append(devices[v.Reason], v.Device)
	}
	var out strings.Builder
	for _, reason := range reasons {
		out.WriteString(terminal.Wrap(label, strings.Join(devices[reason], ", ")+": "+reason))
	}
	return out.String()
}
