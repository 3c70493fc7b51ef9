package kubectl

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A statusCommand holds the values of its flags.
type statusCommand struct {
	*app
	filter nodeFilter
	from   string
	strict bool
	output outputFlag
}

func (a *app) statusCommand() *cobra.Command {
	s := &statusCommand{app: a}
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the pools and problems of all nodes, and each node that differs from similar nodes",
		Example: "  kubectl rdma status\n" +
			"  kubectl rdma status -l nvidia.com/gpu.present=true --strict\n" +
			"  kubectl rdma status --from rdma-dump.tar.gz",
		Args:              noNodeArgument,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return s.run(command.Context()) },
	}
	s.filter.addSelectorTo(command)
	command.Flags().StringVar(&s.filter.groupBy, "group-by", "", "Compare the nodes that have the same value of this label (default: the instance type, or else the machine's model)")
	command.Flags().StringVar(&s.from, "from", "", `Read an archive that "dump" has written, or its unpacked folder, in place of the cluster`)
	command.Flags().BoolVar(&s.strict, "strict", false, "Also exit with 1 if a node differs from similar nodes")
	s.output.addTo(command, formatJSON, formatWide)
	return command
}

func noNodeArgument(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New(`status takes no argument: choose nodes with -l, or write "kubectl rdma explain NODE"`)
	}
	return nil
}

func (s *statusCommand) run(ctx context.Context) error {
	f, err := s.learn(ctx)
	if err != nil {
		return err
	}
	status := fleet.Compare(f)
	if err := printResult(s.Out, s.output, status, status.Text(s.output.value == formatWide)); err != nil {
		return err
	}
	hasProblem := status.Has(fleet.Problem) || s.strict && status.Has(fleet.Differs)
	return outcome(hasProblem, status.Has(fleet.Unknown))
}

func (s *statusCommand) learn(ctx context.Context) (fleet.Fleet, error) {
	if s.from != "" {
		return readDump(ctx, s.from, s.filter)
	}
	c, err := s.connect()
	if err != nil {
		return fleet.Fleet{}, err
	}
	result, err := survey{cluster: c, filter: s.filter, progress: s.ErrOut}.run(ctx)
	if err != nil {
		return fleet.Fleet{}, err
	}
	c.nameHolders(ctx, s.ErrOut, withHurtHolders(result))
	return result.Fleet, ctx.Err()
}

// withHurtHolders returns the nodes whose holders would be shown. To look up the pods of all nodes would take much longer.
func withHurtHolders(result surveyed) []*fleet.Node {
	hasUnnamedHolders := map[string]bool{}
	for _, f := range fleet.Compare(result.Fleet).Findings {
		hasUnnamedHolders[f.Node] = hasUnnamedHolders[f.Node] || f.UnnamedHolders > 0
	}
	hasProblems := func(h report.Holder) bool { return len(h.Problems) > 0 }
	return slices.DeleteFunc(result.withPlugins(), func(n *fleet.Node) bool {
		return !hasUnnamedHolders[n.Name] && !slices.ContainsFunc(unnamedHolders(n), hasProblems)
	})
}
