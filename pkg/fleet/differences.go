package fleet

// This file finds the adapters that differ from those in the same place of other nodes.

import (
	"fmt"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// differences returns a finding for each value in which a node differs from most others of the kind. It leaves out
// what only follows from one of the kind's problems. splits has a note for each value in which no majority agrees.
func (k kind) differences(pools []string, problems []Finding, isRollingOut bool) (findings []Finding, splits []string) {
	faulty := adaptersOf(problems)
	groups := k.groups()
	if isRollingOut { // the new config can have other pools
		byConfig := groupBy(k.withReports(), func(n *node) string { return n.report.ConfigHash })
		for _, nodes := range byConfig {
			findings = append(findings, differentCounts(nodes, pools, groups, faulty)...)
		}
	} else {
		findings = slices.Concat(differentCounts(k.withReports(), pools, groups, faulty), k.differentPlugins())
	}
	findings = append(findings, k.differentSlots(pools)...)

	if len(groups) > 1 && len(k.withReports()) >= leastToCompare {
		splits = append(splits, "In the kind "+k.name+", no number of adapters has a majority, so that number is not compared.")
	}
	for _, g := range groups {
		ofGroup, splitsOfGroup := k.differentAdapters(g, faulty)
		findings, splits = append(findings, ofGroup...), append(splits, splitsOfGroup...)
	}
	return findings, splits
}

// An adapterSet holds the names of some adapters, by the name of their node.
type adapterSet map[string][]string

func (s adapterSet) has(adapter placed) bool {
	return slices.Contains(s[adapter.node.Name], adapter.Name)
}

func adaptersOf(findings []Finding) adapterSet {
	adapters := adapterSet{}
	for _, f := range findings {
		adapters[f.Node] = append(adapters[f.Node], f.Devices...)
	}
	return adapters
}

func (k kind) differentAdapters(g group, faulty adapterSet) (findings []Finding, splits []string) {
	places := g.places()
	ofOtherType := adapterSet{}
	for order, a := range aspects {
		compared := a.compare(places)
		if len(compared.split) > 0 {
			splits = append(splits, fmt.Sprintf("In the kind %s, these values are not compared, because none has a majority: %s.", k.name, someOf(distinct(compared.split))))
		}
		outliers := only(compared.outliers, func(o outlier) bool {
			isDueToFault := a.followsFaults && faulty.has(o.placed)
			isDueToType := a.followsIDs && ofOtherType.has(o.placed)
			return !isDueToFault && !isDueToType
		})
		for _, alike := range byNodeAndValue(outliers) {
			f := a.describe(alike, compared.counts[alike[0].usual])
			f.topic = fmt.Sprint(k.name, f.Reason, alike[0].value, alike[0].usual)
			f.order = order
			findings = append(findings, alike[0].node.withHolders(f, nil))
			if a.reason == idsReason {
				ofOtherType[f.Node] = append(ofOtherType[f.Node], f.Devices...)
			}
		}
	}
	return findings, splits
}

// An outlier is a reading, with the other value that is usual in its place.
type outlier struct {
	reading
	usual string
}

// A comparison is the result for one aspect in all places.
type comparison struct {
	outliers []outlier
	// counts tells how often each value occurs.
	counts tally[string]
	// split has the values of each place that has enough nodes, and no usual value.
	split []string
}

func (a aspect) compare(places [][]placed) comparison {
	result := comparison{counts: tally[string]{}}
	for _, place := range places {
		byPort := map[int][]reading{}
		for _, r := range a.read(place) {
			byPort[r.port] = append(byPort[r.port], r)
			result.counts[r.value]++
		}
		for _, port := range slices.Sorted(maps.Keys(byPort)) {
			outliers, split := a.compareReadings(byPort[port])
			result.outliers, result.split = append(result.outliers, outliers...), append(result.split, split...)
		}
	}
	return result
}

// compareReadings takes one reading from each node.
func (a aspect) compareReadings(readings []reading) (outliers []outlier, split []string) {
	if len(readings) < leastToCompare {
		return nil, nil
	}
	values := tally[string]{}
	for _, r := range readings {
		values[r.value]++
	}
	usual, exists := a.usual(values)
	if !exists {
		return nil, slices.Collect(maps.Keys(values))
	}
	for _, r := range readings {
		if r.value != usual {
			outliers = append(outliers, outlier{reading: r, usual: usual})
		}
	}
	return outliers, nil
}

// byNodeAndValue groups the outliers that one sentence can describe, and keeps their order.
func byNodeAndValue(outliers []outlier) [][]outlier {
	type key struct{ node, value, usual string }
	return groupBy(outliers, func(o outlier) key { return key{node: o.node.Name, value: o.value, usual: o.usual} })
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
		wording.Count(usualCount, a.unit()), a.verb.after(usualCount), first.usual)
	return Finding{Node: first.node.Name, Level: Differs, Reason: a.reason, Message: message, Devices: distinct(devices)}
}
