package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Text returns the status as plain lines. It folds a finding that many nodes have into one line, unless wide is set.
func (s Status) Text(wide bool) string {
	var blocks []string
	for _, rows := range [][][]string{s.poolRows(), s.kindRows(), s.findingRows(wide)} {
		if len(rows) > 0 {
			blocks = append(blocks, wording.Table(rows))
		}
	}
	var closing strings.Builder
	for _, line := range slices.Concat(s.Notes, s.idlePools(), []string{s.summary()}) {
		fmt.Fprintln(&closing, wording.Safe(line))
	}
	return strings.Join(append(blocks, closing.String()), "\n")
}

// withHeading returns no rows at all for an empty table.
func withHeading(heading []string, rows [][]string) [][]string {
	if len(rows) == 0 {
		return nil
	}
	return append([][]string{heading}, rows...)
}

func (s Status) poolRows() [][]string {
	var rows [][]string
	for _, p := range s.Pools {
		adapters := fmt.Sprintf("%d of %d", p.WorkingAdapters, p.ExpectedAdapters)
		if p.WithoutReport == p.Nodes {
			adapters = string(Unknown)
		}
		if p.Nodes > 0 {
			rows = append(rows, []string{p.Resource, strconv.Itoa(p.Nodes), strconv.Itoa(p.Serving), adapters})
		}
	}
	return withHeading([]string{"POOL", "NODES", "SERVING", "ADAPTERS"}, rows)
}

// idlePools returns a line about the pools that the table leaves out, if there are any.
// It skips the pools of the default config, since most fleets use only one of the two.
func (s Status) idlePools() []string {
	var names []string
	for _, p := range s.Pools {
		if p.Nodes == 0 && p.Resource != "rdma/ib" && p.Resource != "rdma/roce" {
			names = append(names, p.Resource)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"No node reports a working adapter in " + strings.Join(names, " or ") + "."}
}

func (s Status) kindRows() [][]string {
	var rows [][]string
	for _, k := range s.Kinds {
		adapters := string(Unknown)
		if k.Adapters != nil {
			adapters = strconv.Itoa(*k.Adapters)
		}
		rows = append(rows, []string{k.Name, strconv.Itoa(len(k.Nodes)), adapters})
	}
	return withHeading([]string{"KIND", "NODES", "ADAPTERS EACH"}, rows)
}

func (s Status) findingRows(wide bool) [][]string {
	var rows [][]string
	for _, group := range fold(s.Findings, wide) {
		rows = append(rows, rowOf(group, wide))
	}
	return rows
}

// fold groups the findings that share a line. They have the same topic, and either the same message,
// or so many nodes that a line for each would hide the other findings. A group stands where its first finding does.
func fold(findings []Finding, wide bool) [][]Finding {
	const mostLinesOfATopic = 3
	inTopic := map[string]int{}
	for _, f := range findings {
		inTopic[f.topic]++
	}

	type key struct{ topic, message, node string }
	return groupBy(findings, func(f Finding) key {
		switch {
		case wide:
			return key{topic: f.topic, message: f.Message, node: f.Node}
		case inTopic[f.topic] <= mostLinesOfATopic:
			return key{topic: f.topic, message: f.Message}
		}
		return key{topic: f.topic}
	})
}

// rowOf returns the line of some findings: their nodes, their level or reason, and the message.
func rowOf(group []Finding, wide bool) []string {
	shown := 10
	first := group[0]
	var nodes, pods []string
	unnamed := 0
	for _, f := range group {
		nodes = append(nodes, f.Node)
		pods = append(pods, f.Pods...)
		unnamed += f.UnnamedHolders
	}
	nodes, pods = distinct(nodes), distinct(pods)
	if wide {
		shown = len(pods)
	}

	subject, message := cmp.Or(first.Node, "cluster"), first.Message
	if slices.ContainsFunc(group, func(f Finding) bool { return f.Message != first.Message }) {
		message = "for example on " + first.Node + ": " + message
	}
	if len(nodes) > 1 {
		subject = wording.Count(len(nodes), "node")
		message = wording.Sentences(message, "Nodes: "+wording.Join(nodes, ", ", shown))
	}
	if len(pods) > 0 {
		message = wording.Sentences(message, "Held by "+wording.Join(pods, ", ", shown))
	}
	if unnamed > 0 {
		message = wording.Sentences(message, "May be held by "+wording.Count(unnamed, "pod")+" of unknown name")
	}

	label := string(first.Level)
	if first.Level == Problem {
		label = first.Reason
	}
	return []string{subject, label, message}
}

// summary counts the nodes with each level of finding.
func (s Status) summary() string {
	nodesWith := map[Level]map[string]bool{Problem: {}, Differs: {}, Unknown: {}}
	for _, f := range s.Findings {
		if f.Node != "" {
			nodesWith[f.Level][f.Node] = true
		}
	}
	total := 0
	for _, k := range s.Kinds {
		total += len(k.Nodes)
	}
	if total == 0 {
		return "No node could be examined."
	}
	if len(s.Findings) == 0 {
		return wording.Count(total, "node") + ": no problem, and no node differs from most of its kind."
	}
	return fmt.Sprintf("%s: %d with a problem, %d with a difference, %d unknown.",
		wording.Count(total, "node"), len(nodesWith[Problem]), len(nodesWith[Differs]), len(nodesWith[Unknown]))
}
