package kubectl

// check looks at a pod from four sides: its status (podstatus.go), the scheduler's
// answer (pending.go), its node's report (podnode.go), and its containers (inside.go).

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A checkCommand holds the values of its flags.
type checkCommand struct {
	*app
	strict bool
	output outputFlag
}

// A checkResult is the outcome of a check. Its JSON form is public.
type checkResult struct {
	Pod      string    `json:"pod"`
	Node     string    `json:"node,omitempty"`
	Verdict  string    `json:"verdict"`
	Findings []finding `json:"findings"`
}

// A level tells how grave a finding is. The words are those of the plugin's own check, and "unknown".
type level string

const (
	levelFailure level = "FAIL"
	levelWarning level = "warn"
	levelUnknown level = "unknown"
	levelNote    level = "note"
	levelOK      level = "ok"
)

// levels start with the most important one.
var levels = []level{levelFailure, levelWarning, levelUnknown, levelNote, levelOK}

// A finding is one fact about a pod.
type finding struct {
	Level level  `json:"level"`
	Text  string `json:"text"`
}

func (l level) withText(format string, args ...any) finding {
	return finding{Level: l, Text: fmt.Sprintf(format, args...)}
}

func hasLevel(findings []finding, l level) bool {
	return slices.ContainsFunc(findings, func(f finding) bool { return f.Level == l })
}

func (a *app) checkCommand() *cobra.Command {
	c := &checkCommand{app: a}
	command := &cobra.Command{
		Use:               "check POD",
		Short:             "Tell why a pod is Pending, does not start, or is slow",
		Example:           "  kubectl rdma check -n ml train-3",
		Args:              oneArgument("POD"),
		ValidArgsFunction: a.completeArgument((*cluster).podNames),
		RunE: func(command *cobra.Command, args []string) error {
			return c.run(command.Context(), withoutKind(args[0], "pod", "pods", "po"))
		},
	}
	command.Flags().BoolVar(&c.strict, "strict", false, "Also exit with 1 if there is a warning")
	c.output.addTo(command, formatJSON)
	return command
}

func (c *checkCommand) run(ctx context.Context, name string) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	pod, err := api.core.Pods(api.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("in the namespace %s: %w", api.namespace, err)
	}
	findings := api.examine(ctx, pod)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	slices.SortStableFunc(findings, func(a, b finding) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	result := checkResult{Pod: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName, Verdict: verdictOf(findings), Findings: findings}
	if err := printResult(c.Out, c.output, result, result.text()); err != nil {
		return err
	}
	hasProblem := hasLevel(findings, levelFailure) || c.strict && hasLevel(findings, levelWarning)
	return outcome(hasProblem, hasLevel(findings, levelUnknown))
}

// examine returns at least one finding.
func (c *cluster) examine(ctx context.Context, pod *corev1.Pod) []finding {
	if pod.Spec.NodeName == "" {
		return c.examinePending(ctx, pod)
	}
	if hasEnded(pod) {
		return examineEnded(pod)
	}

	node := c.askNodeOf(ctx, pod)
	users := usersOfRDMA(pod, node.pools())
	fromNode := node.examine(pod)
	nodeHasTold := node.hasVersion() && node.gap == "" && len(fromNode) > 0
	findings := slices.Concat(examineContainers(pod), c.examineEvents(ctx, pod, nodeHasTold))
	if len(users) == 0 {
		return append(findings, levelFailure.withText("the pod requests no RDMA pool: add one to a container's limits, such as rdma/ib: 1"))
	}
	if node.hasStuckAdapter() {
		users = nil // a command that reads that adapter would hang in the user's container
	}
	inside, gaps := c.examineInside(ctx, pod, users, nodeHasTold)
	findings = slices.Concat(findings, fromNode, inside)

	// A gap leaves the result unknown only if nothing else has told whether the adapters work.
	gapLevel := levelUnknown
	hasReliableReport := len(fromNode) > 0 && node.gap == ""
	if hasReliableReport || len(inside) > 0 || hasLevel(findings, levelFailure) {
		gapLevel = levelNote
	}
	if len(fromNode) == 0 || node.gap != "" {
		gaps = append(gaps, cmp.Or(node.gap, "the node's report does not tell which adapters the pod has"))
	}
	for _, gap := range gaps {
		findings = append(findings, gapLevel.withText("%s", gap))
	}
	return findings
}

func verdictOf(findings []finding) string {
	switch {
	case hasLevel(findings, levelFailure):
		return "The pod has a problem."
	case hasLevel(findings, levelUnknown):
		return "It is not known whether RDMA works in this pod."
	case hasLevel(findings, levelWarning):
		return "No problem was found, apart from the warnings."
	}
	return "No problem was found."
}

func (r checkResult) text() string {
	var out strings.Builder
	for _, f := range r.Findings {
		fmt.Fprintf(&out, "%-9s%s\n", wording.Safe(string(f.Level)), wording.Safe(f.Text))
	}
	fmt.Fprintln(&out, r.Verdict)
	return out.String()
}
