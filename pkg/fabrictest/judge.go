package fabrictest

// This file sums up a test. findings.go says what each rail's evidence means.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Result judges the transfers so far. errors has the counters that rose on each port meanwhile.
func (t *Test) Result(errors map[Subject]Counters) Result {
	rails := t.gather()
	findings := t.nodeFindings()
	for _, e := range rails {
		findings = append(findings, judge{evidence: e, test: t, rails: rails, errors: errors}.findings()...)
	}
	nodes := t.nodeResults(rails, findings, errors)
	findings = append(findings, withoutPorts(nodes)...)
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Verdict.rank(), b.Verdict.rank()) })

	result := Result{
		Version: resultVersion, Verdict: t.verdictOf(nodes), Focus: t.options.Focus, Nodes: nodes, Findings: findings, Notes: t.notes(),
		Rails: []RailResult{}, Transfers: []TransferResult{},
	}
	for _, e := range rails {
		result.Rails = append(result.Rails, e.summary(nodes))
	}
	for _, transfer := range t.transfers {
		result.Transfers = append(result.Transfers, t.transferResult(transfer, rails))
	}
	return result
}

func (t *Test) verdictOf(nodes []NodeResult) Verdict {
	verdict := Passed
	for _, n := range nodes {
		if t.options.Focus == "" || t.options.Focus == n.Name {
			verdict = worse(verdict, n.Verdict)
		}
	}
	return verdict
}

func untestedNode(node, message string) Finding {
	return Finding{Verdict: Untested, Subjects: []Subject{{Node: node}}, Message: message}
}

func (t *Test) nodeFindings() []Finding {
	findings := []Finding{}
	for _, n := range t.nodes {
		if reason := cmp.Or(n.Untested, t.lost[n.Name]); reason != "" {
			findings = append(findings, untestedNode(n.Name, reason))
			continue
		}
		for _, missing := range n.Missing {
			findings = append(findings, untestedNode(n.Name, missing))
		}
	}
	return findings
}

// nodeResults gives each port and each node the worst verdict of its findings.
func (t *Test) nodeResults(rails []*evidence, findings []Finding, errors map[Subject]Counters) []NodeResult {
	ofSubject, ofNode := map[Subject]Verdict{}, map[string]Verdict{}
	for _, f := range only(findings, func(f Finding) bool { return f.Verdict != Warning }) {
		for _, s := range f.Subjects {
			ofSubject[s] = worse(cmp.Or(ofSubject[s], Passed), f.Verdict)
			ofNode[s.Node] = worse(cmp.Or(ofNode[s.Node], Passed), f.Verdict)
		}
	}

	ports := map[string][]PortResult{}
	for _, e := range rails {
		for _, end := range e.ends {
			verdict := Untested // a port passes only by its own transfers
			if e.isProvenBothWays(end) {
				verdict = Passed
			} else if end.Unusable != "" && e.isSpare() && !t.isLost(end) {
				verdict = Spare
			}
			ports[end.Node] = append(ports[end.Node], PortResult{
				Device: end.Device, Number: end.Number, Rail: e.number, Verdict: cmp.Or(ofSubject[end.Subject()], verdict),
				SendGbps:    e.bestGbps(side{End: end, direction: sending}),
				ReceiveGbps: e.bestGbps(side{End: end, direction: receiving}),
				Errors:      errors[end.Subject()],
			})
		}
	}

	results := []NodeResult{}
	for _, n := range t.nodes {
		result := NodeResult{Name: n.Name, Verdict: cmp.Or(ofNode[n.Name], Spare), Ports: append([]PortResult{}, ports[n.Name]...)}
		for _, port := range result.Ports {
			result.Verdict = worse(result.Verdict, port.Verdict)
		}
		results = append(results, result)
	}
	return results
}

// withoutPorts makes each node untested that has nothing but spare ports, and returns the findings that say so.
func withoutPorts(nodes []NodeResult) []Finding {
	var findings []Finding
	for i, n := range nodes {
		if n.Verdict == Spare {
			nodes[i].Verdict = Untested
			findings = append(findings, untestedNode(n.Name, "its pod has no port with a link"))
		}
	}
	return findings
}

func (e *evidence) bestGbps(s side) (best float64) {
	for _, t := range only(e.ofSide[s], (*Transfer).hasMovedData) {
		best = max(best, t.Gbps)
	}
	return best
}

// isSpare reports whether no node has a cable for the rail, as for the second port of an adapter.
func (r *rail) isSpare() bool {
	return !slices.ContainsFunc(r.ends, func(e *End) bool { return e.State != rdma.Down || e.History != NeverLinked })
}

// linkGbps returns the median of the rates that the ports report.
func (e *evidence) linkGbps() float64 {
	var rates []float64
	for _, end := range e.ring {
		rates = append(rates, end.RateGbps)
	}
	return median(rates)
}

func (e *evidence) summary(nodes []NodeResult) RailResult {
	var devices []string
	for _, end := range e.ends {
		devices = append(devices, end.Device)
	}
	sum := RailResult{
		Number: e.number, Pool: e.pool, LinkLayer: e.linkLayer, Device: commonest(devices), Subnet: e.subnet,
		Ports: len(e.ends), MedianGbps: e.medianGbps, LinkGbps: e.linkGbps(),
	}
	for _, n := range nodes {
		for _, port := range only(n.Ports, func(p PortResult) bool { return p.Rail == e.number }) {
			if port.Verdict == Passed {
				sum.Passed++
			}
			if gbps := port.gbps(); gbps > 0 && (sum.LowestGbps == 0 || gbps < sum.LowestGbps) {
				sum.LowestGbps = gbps
			}
		}
	}
	return sum
}

func (t *Test) transferResult(transfer *Transfer, rails []*evidence) TransferResult {
	verdict := Passed
	switch {
	case isUntested(transfer) || t.isLost(transfer.From) || t.isLost(transfer.To):
		verdict = Untested
	case !transfer.hasMovedData():
		verdict = Failed
	case isBadCrossing(transfer, rails): // within one rail, that is the rail's own measure
		verdict = Slow
	}
	return TransferResult{From: transfer.From.Subject(), To: transfer.To.Subject(), Verdict: verdict, Measurement: transfer.Measurement}
}

func (t *Test) notes() []string {
	var notes []string
	if t.retestBatches >= mostRetestBatches {
		notes = append(notes, "So many transfers were bad that the test has stopped its search for their causes.")
	}
	for i := 1; i < len(t.rails); i++ {
		if larger, r := t.rails[i-1], t.rails[i]; r.family == larger.family && r.portsEach != larger.portsEach {
			notes = append(notes, fmt.Sprintf("Nodes such as %s have %s in %s, and others have %d. A node was tested only with nodes that have as many ports.",
				r.ends[0].Node, wording.Count(r.portsEach, "port"), r.pool, larger.portsEach))
		}
	}
	notTested := "Not tested: each link between switches, GPUDirect, and rdma_cm."
	if !t.options.AcrossRails && len(t.rails) > 1 {
		notTested += " To send between rails too, add --across-rails."
	}
	return append(notes, notTested)
}
