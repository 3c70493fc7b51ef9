package kubectl

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// An explainCommand holds the values of its flags.
type explainCommand struct {
	*app
	output outputFlag
}

func (a *app) explainCommand() *cobra.Command {
	e := &explainCommand{app: a}
	command := &cobra.Command{
		Use:               "explain NODE",
		Short:             "Show a node's adapters and pools, and why each adapter is in a pool or not",
		Example:           "  kubectl rdma explain gpu-17",
		Args:              oneArgument("NODE"),
		ValidArgsFunction: a.completeArgument((*cluster).nodeNames),
		RunE: func(command *cobra.Command, args []string) error {
			return e.run(command.Context(), withoutKind(args[0], "node", "nodes", "no"))
		},
	}
	e.output.addTo(command, formatJSON)
	return command
}

// withoutKind turns node/NAME, as "kubectl get -o name" prints it, into NAME.
func withoutKind(argument string, kinds ...string) string {
	for _, kind := range kinds {
		if name, hasKind := strings.CutPrefix(argument, kind+"/"); hasKind {
			return name
		}
	}
	return argument
}

func (e *explainCommand) run(ctx context.Context, name string) error {
	if name == "" {
		return errors.New("the node's name is empty")
	}
	c, err := e.connect()
	if err != nil {
		return err
	}
	pods, err := c.findPlugins(ctx, name)
	if err != nil {
		return fmt.Errorf("find the plugin's pod: %w", err)
	}
	if len(pods.byNode[name]) == 0 {
		return c.whyNoPlugin(ctx, name)
	}
	answers, gap := c.askNode(ctx, pods.byNode[name])
	if len(answers) == 0 {
		return fmt.Errorf("%s: %s", name, gap)
	}
	if gap.Exists() {
		fmt.Fprint(e.ErrOut, safeLines("warning: "+gap.String()))
	}

	node := fleet.Node{Name: name, Reports: reportsOf(answers), Gap: gap}
	joined := fleet.Join(node.Reports)
	joined.Node = name
	if err := printResult(e.Out, e.output, joined, joined.Text()); err != nil {
		return err
	}
	status := fleet.Compare(fleet.Fleet{Nodes: []fleet.Node{node}, IsPart: true})
	return outcome(status.Has(fleet.Problem), gap.Exists())
}

func (c *cluster) whyNoPlugin(ctx context.Context, node string) error {
	if _, err := c.core.Nodes().Get(ctx, node, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no node %s", wording.Quote(node))
	}
	return fmt.Errorf(`%s has no pod of the plugin in %s: if the plugin is a service of the host, run "%s explain" there`,
		wording.Quote(node), c.searched(), programName)
}
