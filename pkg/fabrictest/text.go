package fabrictest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Text returns the result as plain lines. wide adds the grid of nodes and rails, and shortens no list of ports.
func (r Result) Text(wide bool) string {
	var blocks []string
	if len(r.Rails) > 0 {
		blocks = append(blocks, wording.Table(r.railRows()))
	}
	if wide {
		blocks = append(blocks, wording.Table(r.gridRows()))
	}
	if len(r.Findings) > 0 {
		blocks = append(blocks, wording.Table(r.findingRows(wide)))
	}
	var closing strings.Builder
	for _, line := range append(slices.Clone(r.Notes), r.summary()) {
		fmt.Fprintln(&closing, wording.Safe(line))
	}
	return strings.Join(append(blocks, closing.String()), "\n")
}

const nothing = "-"

func (r Result) railRows() [][]string {
	rate := func(gbps float64) string {
		if gbps == 0 {
			return nothing
		}
		return showRate(gbps)
	}
	isSpare := map[int]bool{}
	for _, n := range r.Nodes {
		for _, port := range n.Ports {
			isSpare[port.Rail] = isSpare[port.Rail] || port.Verdict == Spare
		}
	}

	rows := [][]string{{"RAIL", "POOL", "ADAPTER", "PASSED", "MEDIAN", "LOWEST"}}
	for _, rail := range r.Rails {
		adapter, passed := rail.Device, fmt.Sprintf("%d of %d", rail.Passed, rail.Ports)
		if rail.Subnet.IsValid() {
			adapter += " in " + rail.Subnet.String()
		}
		if isSpare[rail.Number] {
			passed = "no link on any node"
		}
		rows = append(rows, []string{strconv.Itoa(rail.Number), rail.Pool, adapter, passed, rate(rail.MedianGbps), rate(rail.LowestGbps)})
	}
	return rows
}

// gridRows has a cell for each port, with its lower rate in Gb/s, and its verdict unless it has passed.
func (r Result) gridRows() [][]string {
	heading := []string{"NODE", "VERDICT"}
	for _, rail := range r.Rails {
		heading = append(heading, fmt.Sprint("RAIL ", rail.Number))
	}
	rows := [][]string{heading}
	for _, n := range r.Nodes {
		cells := slices.Repeat([]string{nothing}, len(r.Rails))
		for _, port := range n.Ports {
			switch port.Verdict {
			case Passed:
				cells[port.Rail] = showNumber(port.gbps())
			case Slow:
				cells[port.Rail] = showNumber(port.gbps()) + " slow"
			default:
				cells[port.Rail] = string(port.Verdict)
			}
		}
		rows = append(rows, append([]string{n.Name, string(n.Verdict)}, cells...))
	}
	return rows
}

// findingRows folds the untested findings that have the same message into one line. Such a cause mostly hits many nodes at once.
func (r Result) findingRows(wide bool) [][]string {
	var folded []Finding
	indexOf := map[string]int{}
	for _, f := range r.Findings {
		i, isKnown := indexOf[f.Message]
		if !isKnown || f.Verdict != Untested {
			if f.Verdict == Untested {
				indexOf[f.Message] = len(folded)
			}
			folded = append(folded, f)
			continue
		}
		first := &folded[i]
		first.Subjects = slices.Concat(first.Subjects, f.Subjects)
		if first.railName() != f.railName() {
			first.Rail = nil
		}
	}

	var rows [][]string
	for _, f := range folded {
		rows = append(rows, f.row(wide))
	}
	return rows
}

func (f Finding) railName() string {
	if f.Rail == nil {
		return ""
	}
	return fmt.Sprint("rail ", *f.Rail)
}

// row returns the line of a finding: its verdict, its rail, its subjects and its message.
func (f Finding) row(wide bool) []string {
	const mostInColumn, mostInMessage = 2, 10
	var names []string
	for _, s := range f.Subjects {
		if !slices.Contains(names, s.String()) {
			names = append(names, s.String())
		}
	}
	subject, message := strings.Join(names, ", "), f.Message
	if len(names) > mostInColumn {
		noun, label, limit := "port", "Ports: ", mostInMessage
		if f.Subjects[0].Device == "" {
			noun, label = "node", "Nodes: "
		}
		if wide {
			limit = len(names)
		}
		subject, message = wording.Count(len(names), noun), wording.Sentences(message, label+wording.Join(names, ", ", limit))
	}
	return []string{string(f.Verdict), cmp.Or(f.railName(), nothing), cmp.Or(subject, "all ports"), message}
}

// summary counts the nodes with each verdict.
func (r Result) summary() string {
	counts := map[Verdict]int{}
	for _, n := range r.Nodes {
		counts[n.Verdict]++
		if n.Name == r.Focus {
			return fmt.Sprintf("%s: %s. Only this node decides the exit code.", n.Name, n.Verdict.inSummary())
		}
	}
	var parts []string
	for _, verdict := range []Verdict{Passed, Failed, Slow, Path, Untested} {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprint(counts[verdict], " ", verdict.inSummary()))
		}
	}
	return wording.Count(len(r.Nodes), "node") + ": " + strings.Join(parts, ", ") + "."
}

func (v Verdict) inSummary() string {
	if v == Path {
		return "with a bad path"
	}
	return string(v)
}
