package fleet

// A note keeps a result with no finding from reading as more than it is.

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// someOf joins the first few names for a note, and counts the rest.
func someOf(names []string) string {
	const shown = 5
	return wording.Join(names, ", ", shown)
}

func namesOf(nodes []*node) []string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

func nodesWithFindings(findings []Finding) map[string]bool {
	names := map[string]bool{}
	for _, f := range findings {
		names[f.Node] = true
	}
	return names
}

// notesOnKinds names the kinds that are too small to compare, and the nodes whose ports were all taken to be spare.
func notesOnKinds(kinds []kind, pools []string, findings []Finding) []string {
	hasFinding := nodesWithFindings(findings)
	var tooSmall, uncabled []string
	for _, k := range kinds {
		withPools := only(k.withReports(), func(n *node) bool { return slices.ContainsFunc(pools, n.hasPool) })
		if len(withPools) > 0 && len(k.withReports()) < leastToCompare {
			tooSmall = append(tooSmall, k.name)
		}
		for _, n := range withPools {
			hasCable := func(resource string) bool { return slices.ContainsFunc(n.members(resource), isCabled) }
			if !slices.ContainsFunc(pools, hasCable) && !hasFinding[n.Name] {
				uncabled = append(uncabled, n.Name)
			}
		}
	}

	var notes []string
	if len(uncabled) > 0 {
		notes = append(notes, "No adapter of a pool has a link on "+someOf(uncabled)+". No other node of the same kind has a link either.")
	}
	if len(tooSmall) > 0 {
		notes = append(notes, fmt.Sprintf("A comparison needs reports from %d nodes of one kind, so these kinds are not compared: %s.", leastToCompare, someOf(tooSmall)))
	}
	return notes
}

// notesOnSources takes the nodes that the status shows.
func notesOnSources(f Fleet, shown []*node) []string {
	var notes []string
	if f.IsRollingOut {
		notes = append(notes, "A rollout of the plugin is under way, so its versions and configs are not compared.")
	}
	isFromFiles := func(n *node) bool { return n.report.Version > 0 && !n.report.Running && !n.Gap.Exists() }
	if fromFiles := len(only(shown, isFromFiles)); fromFiles > 0 {
		notes = append(notes, "Reports that come from files, and not from a running plugin: "+strconv.Itoa(fromFiles)+".")
	}
	if leftOut := len(f.Nodes) - len(shown); leftOut > 0 {
		notes = append(notes, "Nodes that show no sign of the plugin, and are left out: "+strconv.Itoa(leftOut)+".")
	}
	return notes
}
