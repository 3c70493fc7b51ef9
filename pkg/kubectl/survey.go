package kubectl

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
)

// A survey asks the plugin on each node for its report.
type survey struct {
	*cluster
	filter   nodeFilter
	progress io.Writer
	// archive gets each Node and each report. It is nil unless the survey is for a dump.
	archive *archiveWriter
	// onNode gets each Node, unless it is nil. The survey then fails if it may not list them.
	onNode func(*corev1.Node)
}

// surveyed is the result of a survey.
type surveyed struct {
	fleet.Fleet
	// plugins has the plugin's pods on each node that can be reached.
	plugins map[string][]plugin
}

// run goes on without a right that the user lacks, and names that right in the result.
func (s survey) run(ctx context.Context) (surveyed, error) {
	if _, err := s.filter.parseSelector(); err != nil {
		return surveyed{}, err
	}
	result := surveyed{Fleet: fleet.Fleet{Time: time.Now(), IsPart: s.filter.selector != ""}, plugins: map[string][]plugin{}}

	pods, podsErr := s.findPlugins(ctx, "")
	if podsErr != nil && !lacksRight(podsErr) {
		return surveyed{}, fmt.Errorf("find the plugin's pods: %w", podsErr)
	}
	result.IsRollingOut = pods.isRollingOut
	if podsErr != nil {
		result.Unknowns = append(result.Unknowns, "no plugin was asked, since "+podsErr.Error())
	} else if len(pods.byNode) == 0 {
		result.Unknowns = append(result.Unknowns, "no pod of the plugin was found in "+s.searched())
	}

	nodesErr := s.eachNode(ctx, s.filter.selector, func(node *corev1.Node) {
		s.archive.addNode(node)
		if s.onNode != nil {
			s.onNode(node)
		}
		n := s.filter.describe(node)
		if isUnreachable(node) && len(pods.byNode[n.Name]) > 0 {
			n.Gap = fleet.Gap{Cause: "its kubelet has stopped reporting to the API server"}
		} else {
			result.plugins[n.Name] = pods.byNode[n.Name]
		}
		result.Nodes = append(result.Nodes, n)
	})
	canDoWithoutNodes := lacksRight(nodesErr) && s.filter == nodeFilter{} && s.onNode == nil
	if canDoWithoutNodes {
		result.Unknowns = append(result.Unknowns, "a node without a pod of the plugin is not shown, since "+nodesErr.Error())
		result.plugins = pods.byNode
		for _, name := range slices.Sorted(maps.Keys(pods.byNode)) {
			result.Nodes = append(result.Nodes, fleet.Node{Name: name})
		}
	} else if nodesErr != nil {
		return surveyed{}, fmt.Errorf("list the nodes: %w", nodesErr)
	}
	if err := s.filter.check(result.Nodes); err != nil {
		return surveyed{}, err
	}

	s.askAll(ctx, result)
	return result, ctx.Err()
}

// searched names the place in which the plugin's pods are looked for.
func (c *cluster) searched() string {
	if c.isNamespaceGiven {
		return "the namespace " + c.namespace
	}
	return "any namespace"
}

// askAll fills in the reports of the nodes.
func (s survey) askAll(ctx context.Context, result surveyed) {
	toAsk := result.withPlugins()
	inParallel(ctx, s.progress, "Asking nodes", len(toAsk), func(i int) {
		n := toAsk[i]
		answers, gap := s.askNode(ctx, result.plugins[n.Name])
		s.archive.addReports(n.Name, answers)
		n.Gap = gap
		for _, a := range answers {
			n.Reports = append(n.Reports, fleet.Essentials(a.Explanation))
		}
	})
}

// withPlugins returns the nodes that have a pod of the plugin, and that can be reached.
func (s surveyed) withPlugins() []*fleet.Node {
	var nodes []*fleet.Node
	for i, n := range s.Nodes {
		if len(s.plugins[n.Name]) > 0 {
			nodes = append(nodes, &s.Nodes[i])
		}
	}
	return nodes
}
