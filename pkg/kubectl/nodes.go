package kubectl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// distributions put their own name into the label for the instance type, on every kind of machine.
var distributions = []string{"k3s", "rke2"}

// A nodeFilter chooses nodes, and tells which label names their kind.
type nodeFilter struct {
	selector string
	// groupBy is empty for the label of the instance type.
	groupBy string
}

func (f *nodeFilter) addSelectorTo(command *cobra.Command) {
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "Use only the nodes that match this label selector")
}

func (f nodeFilter) parseSelector() (labels.Selector, error) {
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	return selector, nil
}

// check returns an error if the flags have found nothing among the nodes, as after a typo.
func (f nodeFilter) check(nodes []fleet.Node) error {
	hasLabel := func(n fleet.Node) bool { return n.Label != "" }
	switch {
	case f.selector != "" && len(nodes) == 0:
		return fmt.Errorf("no node matches %s", wording.Quote(f.selector))
	case f.groupBy != "" && !slices.ContainsFunc(nodes, hasLabel):
		return fmt.Errorf("--group-by: no node has the label %s", wording.Quote(f.groupBy))
	}
	return nil
}

// kindLabel returns "" if no label names the node's kind.
func (f nodeFilter) kindLabel(node *corev1.Node) string {
	if f.groupBy == "" {
		instanceType := node.Labels[corev1.LabelInstanceTypeStable]
		if slices.Contains(distributions, instanceType) {
			return ""
		}
		return instanceType
	}
	if value, hasLabel := node.Labels[f.groupBy]; hasLabel {
		return f.groupBy + "=" + value
	}
	return ""
}

// describe keeps the little that a comparison needs of a Node.
func (f nodeFilter) describe(node *corev1.Node) fleet.Node {
	n := fleet.Node{Name: node.Name, Label: f.kindLabel(node), Slots: map[string]fleet.Slots{}}
	for name, all := range node.Status.Capacity {
		if isExtended(name) {
			healthy := node.Status.Allocatable[name]
			n.Slots[string(name)] = fleet.Slots{All: all.Value(), Healthy: healthy.Value()}
		}
	}
	for _, c := range node.Status.Conditions {
		if c.Type == report.Healthy || c.Type == report.ConfigOK {
			n.Conditions = append(n.Conditions, fleet.Condition{
				Type: string(c.Type), Status: string(c.Status), Reason: c.Reason, Message: c.Message, Heartbeat: c.LastHeartbeatTime.Time,
			})
		}
	}
	return n
}

// isExtended reports whether a resource can be a device plugin's.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// isUnreachable reports whether a node's kubelet has stopped reporting. An exec would only wait for its timeout.
func isUnreachable(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}
