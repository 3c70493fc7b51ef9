package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// An explainer runs the explain command, and holds the values of its flags.
type explainer struct {
	*app
	output       choice
	diffFile     string
	snapshotsDir string
	nodeLabels   string
	pool         poolFilter
	mayEmpty     []string
}

func (a *app) explainCommand() subcommand {
	e := &explainer{app: a}
	return subcommand{
		Command: &cli.Command{
			Name:      "explain",
			Usage:     "show devices and pools, and why each device is in or out",
			ArgsUsage: "[FILE]",
			Flags:     e.defineFlags(),
			Action:    e.run,
		},
		daemonFlags: []string{"config-file", "host-root", "kubelet-root-dir", "state-dir", "node-name", "kubeconfig"},
		example:     "--snapshots snapshots --diff new.yaml old.yaml",
		maxArgs:     1,
	}
}

func (e *explainer) defineFlags() []cli.Flag {
	return []cli.Flag{
		e.output.define("output", "the form of the answer", formatText, formatJSON),
		&cli.StringFlag{
			Name: "diff",
			Usage: "show only what would change if this config or manifest `FILE` replaced the config in force, " +
				"and fail for a bad edit",
			Destination: &e.diffFile,
		},
		&cli.StringFlag{
			Name:        "snapshots",
			Usage:       "with --diff, ask about each snapshot in this `DIR`",
			Destination: &e.snapshotsDir,
		},
		&cli.StringSliceFlag{
			Name:        "may-empty",
			Usage:       "with --diff, let this `LIST` of pools lose all healthy slots",
			Destination: &e.mayEmpty,
		},
		&cli.StringFlag{
			Name:        "node-labels",
			Usage:       "use these `KEY=VALUE,...` labels, and ask no API server",
			Destination: &e.nodeLabels,
		},
		&cli.StringFlag{
			Name:        "pool",
			Usage:       "show only the pool with this `NAME`",
			Destination: &e.pool.name,
		},
	}
}

func (e *explainer) run(ctx context.Context, command *cli.Command) error {
	if err := e.output.check(); err != nil {
		return err
	}
	hasTwoFiles := e.diffFile != "" && command.Args().Present()
	if e.snapshotsDir != "" && !hasTwoFiles {
		return errors.New("--snapshots compares two files: write --snapshots DIR --diff NEW OLD")
	}
	if e.diffFile != "" {
		return e.gate(ctx, command)
	}

	// The site is closed before anything is printed. So an interrupted command
	// prints no answer, and a closed pipe leaves no unpacked snapshot behind.
	answer, err := e.explain(ctx, command)
	if err != nil {
		return err
	}
	if e.output.value() == formatJSON {
		return printJSON(os.Stdout, answer)
	}
	_, err = fmt.Print(answer.Text())
	return err
}

// explain returns the report about the node that --host-root names.
func (e *explainer) explain(ctx context.Context, command *cli.Command) (report.Explanation, error) {
	s, err := openSite(e.hostRoot, e.kubeletRoot)
	if err != nil {
		return report.Explanation{}, err
	}
	defer s.close()

	status, err := e.configInForce(s, command)
	if err != nil {
		return report.Explanation{}, err
	}
	inForce := status.InForce.Config
	if err := e.readNode(ctx, command, s, inForce.UsesLabels()); err != nil {
		return report.Explanation{}, err
	}
	if err := e.pool.check(inForce); err != nil {
		return report.Explanation{}, err
	}

	snapshot := s.current(inForce)
	answer := report.Explain(snapshot)
	answer.ConfigHash = status.InForce.Hash()
	answer.Node = e.nodeName
	e.addSlotsInUse(s, answer.Pools)
	answer.Pools = slices.DeleteFunc(answer.Pools, func(p report.Pool) bool { return e.pool.hides(p.Resource) })
	for _, refusal := range status.Refusals {
		warning := "the config file is refused, so this shows the last good config: " + refusal
		answer.Warnings = append(answer.Warnings, warning)
	}
	return answer, nil
}

// configInForce loads the site's saved state, and returns the config that the plugin would use.
// As when the plugin starts, the config file counts as an edit of the saved config, and can be
// refused. A file that is given as an argument is not compared with the saved config.
func (e *explainer) configInForce(s *site, command *cli.Command) (config.Status, error) {
	source := e.configSource(command)
	file := source.Read()
	var err error
	s.state, err = daemon.NewStore(s.root, e.kubeletRoot, e.stateDir).Load(file)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Cannot read the saved state, so this may differ from what the plugin serves:", err)
	}
	var saved config.Status
	if !command.Args().Present() {
		saved = s.state.InForce()
	}
	status := s.judge().AfterRead(saved, file)
	if status.InForce.Config == nil {
		fmt.Fprintln(os.Stderr, strings.Join(status.Refusals, "\n"))
		return status, errReported
	}
	printIfEmbedded(source, status.InForce)
	printProblems(status.InForce)
	return status, nil
}

// readNode fills the site with what the running plugin would read: the devices, the slots that
// pods hold, and the node's labels.
func (e *explainer) readNode(ctx context.Context, command *cli.Command, s *site, needsLabels bool) (err error) {
	if s.state.APIs == nil {
		s.state.APIs = map[config.API]string{config.DevicePlugin: ""}
	}
	_, runningPluginHasDRA := s.state.APIs[config.DRA]
	if e.DRA != nil && !runningPluginHasDRA {
		s.state.APIs[config.DRA] = ""
	}
	s.host, err = inventory.Scan(s.root, s.state.Keys)
	if err != nil {
		return err
	}
	// The error is ignored: only root can read the checkpoint, and it changes no Healthy slot.
	s.checkpointed, _ = s.holders.Checkpointed()
	s.labels, err = e.labelsOf(ctx, command, s, needsLabels)
	return err
}

// labelsOf returns the node's labels, or nil if they are unknown. It asks the
// API server only if the labels are needed and the user has given none.
func (e *explainer) labelsOf(
	ctx context.Context, command *cli.Command, s *site, needsLabels bool,
) (map[string]string, error) {
	if command.IsSet("node-labels") {
		labels, err := parseLabels(e.nodeLabels)
		if err != nil {
			return nil, fmt.Errorf("--node-labels: %w", err)
		}
		maps.Copy(labels, s.labels) // the labels beside a snapshot override the flag
		return labels, nil
	}

	hasLabelsFile := s.labels != nil
	isOneOfManyNodes := e.snapshotsDir != "" // --node-name names only one node
	if !needsLabels || hasLabelsFile || isOneOfManyNodes {
		return s.labels, nil
	}
	client := node.Client{Name: e.nodeName, Kubeconfig: e.kubeconfig}
	defer client.Close()
	labels, err := client.Labels(ctx)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Cannot read the node's labels, which --node-labels can give:", err)
	}
	return labels, nil
}

// addSlotsInUse sets each pool's number of slots in use, from kubelet's pod-resources API.
// Without that API it counts the slots in kubelet's checkpoint. That number can be too
// high, because the checkpoint keeps a pod that has ended until the next pod comes.
// If there is neither the API nor a checkpoint, the number stays unknown.
func (e *explainer) addSlotsInUse(s *site, pools []report.Pool) {
	list, err := s.holders.Running()
	isExact := err == nil
	if !isExact {
		list = s.checkpointed
	}
	isKnown := isExact || list.FromCheckpoint
	held := list.HeldSlots()
	for i, p := range pools {
		if isKnown && slices.Contains(p.APIs, config.DevicePlugin) {
			pools[i].SlotsInUse = new(len(held[p.Resource]))
			pools[i].AtMost = !isExact
		}
	}
}
