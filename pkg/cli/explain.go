package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"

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
			Usage:     "show the node's adapters and pools, and why each adapter is in a pool or not",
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
		e.output.define("output", "the output format", formatText, formatJSON),
		&cli.StringFlag{
			Name: "diff",
			Usage: "compare the config or manifests in `NEW` with FILE, which is the current config. " +
				"Fail if the plugin would refuse the edit, or if a remaining pool would lose all healthy slots",
			Destination: &e.diffFile,
		},
		&cli.StringFlag{
			Name:        "snapshots",
			Usage:       "with --diff, check the edit against each snapshot in `DIR`",
			Destination: &e.snapshotsDir,
		},
		&cli.StringSliceFlag{
			Name:        "may-empty",
			Usage:       "with --diff, do not fail if the pools in this `LIST` lose all healthy slots",
			Destination: &e.mayEmpty,
		},
		&cli.StringFlag{
			Name:        "node-labels",
			Usage:       "the node's labels as `KEY=VALUE,...`, in place of those from the API server",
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
	readConfig := sync.OnceValue(e.configSource(command).Read) // only once, since the file can be a pipe
	answer, isAnswered := e.askPlugin(ctx, command, readConfig)
	var err error
	if !isAnswered {
		answer, err = e.workOut(ctx, command, readConfig)
	}
	if err != nil {
		return report.Explanation{}, err
	}
	answer.Node = cmp.Or(e.nodeName, answer.Node)
	return e.pool.apply(answer)
}

// askPlugin returns the running plugin's own report, unless the user asks about another config, other labels or a snapshot.
func (e *explainer) askPlugin(
	ctx context.Context, command *cli.Command, readConfig func() daemon.File,
) (answer report.Explanation, isAnswered bool) {
	if command.Args().Present() || command.IsSet("node-labels") || !isFolder(e.hostRoot) {
		return report.Explanation{}, false
	}
	file := readConfig()
	answer, err := daemon.NewStore(e.hostRoot, e.kubeletRoot, e.stateDir).AskRunning(ctx, file)
	if err != nil {
		if !errors.Is(err, daemon.ErrNotRunning) {
			fmt.Fprintf(os.Stderr, "This may differ from what the plugin serves, since %v.\n", err)
		}
		return report.Explanation{}, false
	}
	inFile := config.ParseVersion(file.Name, file.Data)
	if inFile.Hash() == answer.ConfigHash {
		printIfEmbedded(e.configSource(command), inFile)
		printProblems(inFile)
	}
	return answer, true
}

// workOut makes the report from the node's files, with the functions that the plugin uses.
func (e *explainer) workOut(ctx context.Context, command *cli.Command, readConfig func() daemon.File) (report.Explanation, error) {
	s, err := openSite(e.hostRoot, e.kubeletRoot)
	if err != nil {
		return report.Explanation{}, err
	}
	defer s.close()

	status, err := e.configInForce(s, command, readConfig())
	if err != nil {
		return report.Explanation{}, err
	}
	inForce := status.InForce.Config
	if err := e.readNode(ctx, command, s, inForce.UsesLabels()); err != nil {
		return report.Explanation{}, err
	}
	answer := s.holders.Explain(report.State{Config: status, Snapshot: s.current(inForce)})
	answer.PluginVersion = command.Root().Version
	return answer, nil
}

// configInForce loads the site's saved state, and returns the config that the plugin would use.
// As when the plugin starts, the config file counts as an edit of the saved config, and can be
// refused. A file that is given as an argument is not compared with the saved config.
func (e *explainer) configInForce(s *site, command *cli.Command, file daemon.File) (config.Status, error) {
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
	printIfEmbedded(e.configSource(command), status.InForce)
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
		fmt.Fprintln(os.Stderr, "Cannot read the node's labels. You can give them with --node-labels:", err)
	}
	return labels, nil
}
