package fleet

// This file finds the adapters that differ from those in the same place of other nodes.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// differences returns a finding for each value in which a node differs from most others of the kind.
// It leaves out what only follows from one of the kind's problems.
func (k kind) differences(pools []string, problems []Finding, isRollingOut bool) []Finding {
	faulty := faultyAdapters(problems)
	groups := k.groups()
	findings := slices.Concat(k.differentCounts(pools, groups, faulty), k.differentSlots(pools))
	for _, g := range groups {
		findings = append(findings, k.differentAdapters(g, faulty)...)
	}
	if !isRollingOut {
		findings = append(findings, k.differentPlugins()...)
	}
	return findings
}

// An adapterSet holds the names of some adapters, by the name of their node.
type adapterSet map[string][]string

func (s adapterSet) has(adapter placed) bool {
	return slices.Contains(s[adapter.node.Name], adapter.Name)
}

// faultyAdapters returns those that have a problem for which the config is not to blame.
func faultyAdapters(problems []Finding) adapterSet {
	faulty := adapterSet{}
	for _, f := range problems {
		if f.Condition != report.ConfigOK {
			faulty[f.Node] = append(faulty[f.Node], f.Devices...)
		}
	}
	return faulty
}

func (k kind) differentAdapters(g group, faulty adapterSet) []Finding {
	places := g.places()
	ofOtherType := adapterSet{}
	var findings []Finding
	for weight, a := range aspects {
		outliers, counts := a.compare(places)
		outliers = only(outliers, func(o outlier) bool {
			isExplained := a.followsFaults && faulty.has(o.placed) || a.followsIDs && ofOtherType.has(o.placed)
			return !isExplained
		})
		for _, alike := range byNodeAndValue(outliers) {
			f := a.describe(alike, counts[alike[0].usual])
			f.topic = fmt.Sprint(k.name, f.Reason, alike[0].value, alike[0].usual)
			f.weight = weight
			findings = append(findings, alike[0].node.withHolders(f, nil))
			if a.reason == idsReason {
				ofOtherType[f.Node] = append(ofOtherType[f.Node], f.Devices...)
			}
		}
	}
	return findings
}

// An outlier is a reading, with the other value that is usual in its place.
type outlier struct {
	reading
	usual string
}

// compare returns the outliers of all places, and how often each value occurs in all of them.
func (a aspect) compare(places [][]placed) (outliers []outlier, counts tally[string]) {
	counts = tally[string]{}
	for _, place := range places {
		readings := a.read(place)
		byPort := map[int]tally[string]{}
		for _, r := range readings {
			if byPort[r.port] == nil {
				byPort[r.port] = tally[string]{}
			}
			byPort[r.port][r.value]++
			counts[r.value]++
		}
		usualByPort := map[int]string{}
		for port, values := range byPort {
			if usual, exists := values.usual(); exists {
				usualByPort[port] = usual
			}
		}
		for _, r := range readings {
			if usual, exists := usualByPort[r.port]; exists && r.value != usual {
				outliers = append(outliers, outlier{reading: r, usual: usual})
			}
		}
	}
	return outliers, counts
}

// byNodeAndValue groups the outliers that one sentence can describe, and keeps their order.
func byNodeAndValue(outliers []outlier) [][]outlier {
	type key struct{ node, value, usual string }
	index := map[key]int{}
	var groups [][]outlier
	for _, o := range outliers {
		k := key{node: o.node.Name, value: o.value, usual: o.usual}
		if _, exists := index[k]; !exists {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], o)
	}
	return groups
}

// describe returns the finding for the outliers of one node. usualCount tells how often their usual value occurs.
func (a aspect) describe(alike []outlier, usualCount int) Finding {
	const shown = 3
	first := alike[0]
	var subjects, devices []string
	for _, o := range alike {
		subjects = append(subjects, o.subject())
		devices = append(devices, o.Name)
	}
	message := fmt.Sprintf("%s %s %s; %s %s %s",
		wording.Join(distinct(subjects), ", ", shown), a.verb.after(len(subjects)), first.value,
		count(usualCount, a.unit()), a.verb.after(usualCount), first.usual)
	return Finding{Node: first.node.Name, Level: Differs, Reason: a.reason, Message: message, Devices: distinct(devices)}
}

// count gives a number with its noun, as "1 node" or "2 nodes".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
