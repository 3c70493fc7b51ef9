package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

type explainer struct {
	*app
	output                            option
	diff, snapshots, nodeLabels, pool string
	mayEmpty                          []string
}

func (a *app) explainCommand() command {
	e := &explainer{app: a}
	return command{
		uses:    []string{"config-file", "host-root", "kubelet-root-dir", "state-dir", "node-name", "kubeconfig"},
		example: "--snapshots snapshots --diff new.yaml old.yaml", maxArgs: 1,
		Command: &cli.Command{
			Name: "explain", Usage: "show devices and pools, and why each device is in or out", ArgsUsage: "[FILE]", Action: e.run,
			Flags: []cli.Flag{
				choice(&e.output, "output", "the form of the answer", "text", "json"),
				text(&e.diff, "diff", "", "show only what would change if this config or manifest `FILE` replaced the config in force, and fail for a bad edit", nil),
				text(&e.snapshots, "snapshots", "", "with --diff, ask about each snapshot in this `DIR`", nil),
				&cli.StringSliceFlag{Name: "may-empty", Usage: "with --diff, let this `LIST` of pools lose all healthy slots", Destination: &e.mayEmpty},
				text(&e.nodeLabels, "node-labels", "", "use these `KEY=VALUE,...` labels, and ask no API server", nil),
				text(&e.pool, "pool", "", "show only the pool with this `NAME`", nil),
			},
		},
	}
}

func (e *explainer) run(ctx context.Context, command *cli.Command) error {
	switch err := e.output.check(); {
	case err != nil:
		return err
	case e.snapshots != "" && (e.diff == "" || !command.Args().Present()):
		return errors.New("--snapshots compares two files: write --snapshots DIR --diff NEW OLD")
	case e.diff != "":
		return e.gate(ctx, command)
	}
	s, err := openSite(e.hostRoot)
	if err != nil {
		return err
	}
	defer s.close()
	status, err := e.configInForce(s, command)
	if err != nil {
		return err
	}
	if err := e.gather(ctx, command, s, status.InForce.Config.UsesLabels()); err != nil {
		return err
	}
	return e.showReport(s, status)
}

// configInForce goes the way of a start: the config file is an edit of the saved config.
// A file that is given as an argument stands alone.
func (e *explainer) configInForce(s *site, command *cli.Command) (config.Status, error) {
	source := e.source(command)
	file := source.Read()
	var err error
	if s.state, err = daemon.NewStore(s.root, e.kubeletRoot, e.stateDir).Load(file); err != nil {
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
	printProblems(source, status.InForce)
	return status, nil
}

// gather reads what the running plugin would read.
func (e *explainer) gather(ctx context.Context, command *cli.Command, s *site, needsLabels bool) (err error) {
	if s.state.APIs == nil {
		s.state.APIs = map[config.API]string{config.DevicePlugin: ""}
	}
	if _, running := s.state.APIs[config.DRA]; e.DRA != nil && !running {
		s.state.APIs[config.DRA] = ""
	}
	if s.host, err = inventory.Scan(s.root, s.state.Keys); err != nil {
		return err
	}
	s.holdings, _ = kubelet.PathsOf(s.root, e.kubeletRoot).Holdings() // only root can read them, and they change no Healthy slot
	if command.IsSet("node-labels") {
		given, err := parseLabels(e.nodeLabels)
		if err != nil {
			return fmt.Errorf("--node-labels: %w", err)
		}
		maps.Copy(given, s.labels) // a snapshot's own win
		s.labels = given
	} else if needsLabels && s.labels == nil && e.snapshots == "" {
		client := node.Client{Name: e.nodeName, Kubeconfig: e.kubeconfig}
		defer client.Close()
		if s.labels, err = client.Labels(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "Cannot read the node's labels, which --node-labels can give:", err)
		}
	}
	return nil
}

func (e *explainer) showReport(s *site, status config.Status) error {
	snapshot := s.current(status.InForce.Config)
	answer := report.Explain(snapshot)
	answer.ConfigHash, answer.Node = status.InForce.Hash(), e.nodeName
	e.addSlotsInUse(s, answer.Pools, snapshot)
	for _, refusal := range status.Refusals {
		answer.Warnings = append(answer.Warnings, "the config file is refused, so this shows the last good config: "+refusal)
	}
	if err := e.checkPool(status.InForce.Config); err != nil {
		return err
	}
	answer.Pools = slices.DeleteFunc(answer.Pools, func(p report.Pool) bool { return !e.shows(p.Resource) })
	if e.output.value == "json" {
		return printJSON(os.Stdout, answer)
	}
	_, err := fmt.Print(answer.Text())
	return err
}

// addSlotsInUse asks kubelet. Without that API it goes by the checkpoint, which keeps a pod that has ended until the next one comes.
func (e *explainer) addSlotsInUse(s *site, pools []report.Pool, snapshot *pool.Snapshot) {
	_, inUse, exact := metrics.NewFinder(s.root, kubelet.PathsOf(s.root, e.kubeletRoot), nil, slog.Default()).Holders(snapshot)
	if !exact {
		inUse = map[string]int{}
		for resource, held := range kubelet.Held(s.holdings) {
			inUse[resource] = len(slices.Compact(held))
		}
	}
	for i, p := range pools {
		if slices.Contains(p.APIs, config.DevicePlugin) && (exact || s.holdings != nil) {
			pools[i].SlotsInUse, pools[i].AtMost = new(inUse[p.Resource]), !exact
		}
	}
}

func (e *explainer) shows(resource string) bool { return e.pool == "" || isNamed(resource, e.pool) }

// isNamed takes a pool's name with or without its prefix.
func isNamed(resource, name string) bool {
	return resource == name || strings.HasSuffix(resource, "/"+name)
}

func (e *explainer) checkPool(configs ...*config.Config) error {
	var resources []string
	for _, c := range configs {
		resources = append(resources, c.Resources()...)
	}
	if e.pool == "" || slices.ContainsFunc(resources, e.shows) {
		return nil
	}
	const shown = 16
	slices.Sort(resources)
	return fmt.Errorf("there is no pool %s: the config has %s", wording.Quote(e.pool), wording.Join(slices.Compact(resources), ", ", shown))
}

func printJSON[T report.Explanation | report.Diff | []report.Diff | check.Result](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
