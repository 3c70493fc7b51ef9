package fabrictest

// This file words the findings that need evidence.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// shown is how many items of a list a sentence names.
const shown = 4

func showRate(gbps float64) string { return showNumber(gbps) + " Gb/s" }

// showNumber keeps three digits.
func showNumber(gbps float64) string {
	if gbps >= 100 {
		return fmt.Sprintf("%.0f", gbps)
	}
	return fmt.Sprintf("%.3g", gbps)
}

// describe tells how some bad transfers went. Its text follows a verb, as in "it sends".
func (j judge) describe(bad []*Transfer) string {
	moved := only(bad, (*Transfer).hasMovedData)
	if len(moved) == 0 {
		var failures []string
		for _, t := range bad {
			failures = append(failures, t.Failure)
		}
		return fmt.Sprintf("no data in %s (%s)", wording.Count(len(bad), "transfer"), commonest(failures))
	}

	best := fastest(moved)
	measure := "the rail's median is " + showRate(j.medianGbps)
	if best.Gbps >= slowBelow*j.medianGbps {
		measure = "--min-gbps is " + showNumber(j.leastGbps)
	}
	if best.MTU > 0 {
		measure += fmt.Sprint("; the MTU was ", best.MTU)
	}
	return fmt.Sprintf("at most %s in %s (%s)", showRate(best.Gbps), wording.Count(len(bad), "transfer"), measure)
}

// fastest needs at least one transfer.
func fastest(transfers []*Transfer) *Transfer {
	return slices.MaxFunc(transfers, func(a, b *Transfer) int { return cmp.Compare(a.Gbps, b.Gbps) })
}

// describeFault is for the one or two sides of a port that are at fault.
func (j judge) describeFault(sides []side, bad []*Transfer) string {
	end := sides[0].End
	verb := "it sends and receives"
	if len(sides) == 1 {
		verb = map[direction]string{sending: "it sends", receiving: "it receives"}[sides[0].direction]
	}
	text := fmt.Sprintf("%s %s. Its partners are good: %s", verb, j.describe(bad), listPartners(bad, end))
	if end.RateGbps < j.linkGbps() {
		text += fmt.Sprintf(". Its link runs at %s, and most run at %s", showRate(end.RateGbps), showRate(j.linkGbps()))
	}
	return text + ". Check its adapter, its cable and its switch port"
}

func (j judge) describeCutOff(other *group, bad []*Transfer) string {
	return fmt.Sprintf("they work with each other, but with %d other ports of the rail they move %s: "+
		"check the uplinks of their switch, and whether it is the right switch", len(other.ends), j.describe(bad))
}

func (j judge) describePath(p path) string {
	conclusion := "Both ports work with other partners, so check the switches between them"
	if bad := only(j.onPath[p], j.isBad); !j.hasProvenEnds(bad[0]) {
		conclusion = j.cannotTell()
	}
	return fmt.Sprintf("the path from %s to %s moves %s. %s", p.from.Node, p.to.Node, j.describe(only(j.onPath[p], j.isBad)), conclusion)
}

func (j judge) describeLapses(end *End) string {
	failed := j.lapses(end)
	return fmt.Sprintf("it fails now and then: %d of its %d transfers have failed (%s), with the partners %s. Check its cable, and then the switches",
		len(failed), len(j.transfersOf(end)), failed[0].Failure, listPartners(failed, end))
}

func listPartners(transfers []*Transfer, end *End) string {
	return wording.Join(slices.SortedFunc(slices.Values(partnersIn(transfers, end)), rdma.CompareNames), ", ", shown)
}

func (j judge) describeLonePorts(bad []*Transfer) string {
	return fmt.Sprintf("they move %s. %s", j.describe(bad), j.cannotTell())
}

func (j judge) cannotTell() string {
	if len(j.ring) == 2 {
		return "With two nodes, the test cannot tell which end is at fault"
	}
	return "Too few ports work to tell which are at fault"
}

func (j judge) describeCrossings(bad []*Transfer, tried int) string {
	return fmt.Sprintf("%d of %s to rail %d fail or are slow, with %s: check that a switch or a router connects the rails, and that each rail has its gateway",
		len(bad), wording.Count(tried, "path"), bad[0].To.rail.number, j.describe(bad))
}

// whyUntested returns the usual reason among some transfers.
func whyUntested(transfers []*Transfer) string {
	var reasons []string
	for _, t := range only(transfers, isUntested) {
		reasons = append(reasons, t.Untested)
	}
	if len(reasons) == 0 {
		return "it has had no good partner"
	}
	return commonest(reasons)
}

// withErrors adds the counters that rose on some ports to a message.
func (j judge) withErrors(message string, ends ...*End) string {
	ends = only(ends, func(end *End) bool { return len(j.errors[end.Subject()]) > 0 })
	if len(ends) == 0 {
		return message
	}
	var rises []string
	for _, end := range ends {
		rises = append(rises, fmt.Sprintf("%s on %s", j.errors[end.Subject()], end.Node))
	}
	return wording.Sentences(message, "Counters: "+wording.Join(rises, "; ", shown))
}
