package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/edit"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/preview"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/saved"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/explain"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

type explainer struct {
	*app
	output                 option
	diff, nodeLabels, pool string
	state                  saved.State
}

func (a *app) explainCommand() command {
	e := &explainer{app: a}
	return command{
		uses:    []string{"config-file", "host-root", "state-dir", "node-name", "kubeconfig"},
		example: "--host-root snapshots/node-7 --diff new.json current.json", maxArgs: 1,
		Command: &cli.Command{
			Name: "explain", Usage: "show devices and pools, and why each device is in or out", ArgsUsage: "[FILE]", Action: e.run,
			Flags: []cli.Flag{
				choice(&e.output, "output", "the form of the answer", "text", "json"),
				text(&e.diff, "diff", "", "show only what would change if this `FILE` replaced the config in force", nil),
				text(&e.nodeLabels, "node-labels", "", "use these `KEY=VALUE,...` labels, and ask no API server", nil),
				text(&e.pool, "pool", "", "show only the pool with this `NAME`", nil),
			},
		},
	}
}

func (e *explainer) run(ctx context.Context, command *cli.Command) error {
	// OUTPUT is a common name, so a value that is not one of ours is meant for another program.
	if value := strings.ToLower(os.Getenv("OUTPUT")); !command.IsSet("output") && slices.Contains(e.output.options, value) {
		e.output.value = value
	}
	if err := e.output.check(); err != nil {
		return err
	}
	status, err := e.configInForce(command)
	if err != nil {
		return err
	}
	next := status
	if e.diff != "" {
		v, err := load(fileSource(e.diff))
		if err != nil {
			return err
		}
		if next = status.After(v); len(next.Refusals) > 0 {
			return errors.New("the plugin would refuse this edit, and keep the config in force: " + brief.Join(next.Refusals, "; ", 1))
		}
	}
	in, err := e.input(ctx, command, status.InForce.Config.UsesLabels() || next.InForce.Config.UsesLabels())
	if err != nil {
		return err
	}
	if e.diff != "" {
		return e.showDiff(in, status.InForce.Config, next.InForce.Config)
	}
	return e.showReport(in, status)
}

// configInForce goes the way of a start: the file is an edit of the saved config.
// A FILE argument asks about that file alone.
func (e *explainer) configInForce(command *cli.Command) (status edit.Status, err error) {
	if e.state, err = saved.Read(e.hostRoot, e.stateDir); err != nil {
		fmt.Fprintln(os.Stderr, "Cannot read the saved state, so this may differ from what the plugin serves:", err)
	}
	if !command.Args().Present() {
		status = edit.Restore(e.state)
	}
	source := e.source(command)
	status, _ = status.Reread(source, config.Source.Read)
	if status.InForce.Config == nil {
		fmt.Fprintln(os.Stderr, strings.Join(status.Refusals, "\n"))
		return status, errReported
	}
	printProblems(source, status.InForce)
	return status, nil
}

func (e *explainer) input(ctx context.Context, command *cli.Command, needsLabels bool) (in pool.Input, err error) {
	in.APIs = []config.API{config.DevicePlugin}
	if _, running := e.state.Refusals[config.DRA]; e.DRA != nil || running { // both binaries are in the image
		in.APIs = append(in.APIs, config.DRA)
	}
	if in.Host, err = rdma.ScanWithKeys(e.hostRoot, e.state.Keys); err != nil {
		return in, err
	}
	if command.IsSet("node-labels") {
		if in.Labels, err = labels.ConvertSelectorToLabelsMap(e.nodeLabels); err != nil {
			return in, fmt.Errorf("--node-labels: write KEY=VALUE,KEY=VALUE: %w", err)
		}
	} else if needsLabels {
		client := node.Client{Name: e.nodeName, Kubeconfig: e.kubeconfig}
		if in.Labels, err = client.Labels(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "Cannot read the node's labels, which --node-labels can give:", err)
		}
	}
	return in, nil
}

// build gives the running plugin's snapshot if there is saved state, and
// otherwise the one after all grace periods.
func (e *explainer) build(in pool.Input, c *config.Config) *pool.Snapshot {
	in.Config = c
	if e.state.Config == nil {
		return pool.Settle(in)
	}
	in.Memory = &e.state.Memory
	in.SlotsNeedNoCDI = !e.state.UseCDI
	in.Refusals = e.state.Refusals
	in.Unwritten = map[string]error{}
	for resource, cause := range e.state.Unwritten {
		in.Unwritten[resource] = errors.New(cause)
	}
	return pool.Build(nil, in, time.Now())
}

func (e *explainer) showReport(in pool.Input, status edit.Status) error {
	report := explain.New(e.build(in, status.InForce.Config))
	report.ConfigHash = status.InForce.Hash()
	for _, refusal := range status.Refusals {
		report.Warnings = append(report.Warnings, "the config file is refused, so this shows the last good config: "+refusal)
	}
	if err := e.checkPool(status.InForce.Config); err != nil {
		return err
	}
	report.Pools = slices.DeleteFunc(report.Pools, func(p explain.Pool) bool { return !e.shows(p.Resource) })
	if e.output.value == "json" {
		return printJSON(os.Stdout, report)
	}
	_, err := fmt.Print(report.Text())
	return err
}

func (e *explainer) showDiff(in pool.Input, before, after *config.Config) error {
	if err := e.checkPool(before, after); err != nil {
		return err
	}
	if in.Labels == nil && (before.UsesLabels() || after.UsesLabels()) {
		return errors.New("without the node's labels the answer would be incomplete: give --node-labels")
	}
	diff := preview.Compare(e.build(in, before), e.build(in, after))
	diff.Pools = slices.DeleteFunc(diff.Pools, func(p preview.Change) bool { return !e.shows(p.Resource) })
	if e.output.value == "json" {
		return printJSON(os.Stdout, diff)
	}
	_, err := fmt.Print(diff.Text())
	return err
}

// shows takes a pool's name with or without its prefix.
func (e *explainer) shows(resource string) bool {
	return e.pool == "" || resource == e.pool || strings.HasSuffix(resource, "/"+e.pool)
}

func (e *explainer) checkPool(configs ...*config.Config) error {
	var resources []string
	for _, c := range configs {
		resources = append(resources, c.Skipped...)
		for _, p := range c.Pools {
			resources = append(resources, p.Resource())
		}
	}
	if e.pool == "" || slices.ContainsFunc(resources, e.shows) {
		return nil
	}
	const shown = 16
	slices.Sort(resources)
	return fmt.Errorf("there is no pool %s: the config has %s", brief.Quote(e.pool), brief.Join(slices.Compact(resources), ", ", shown))
}

func printJSON[T explain.Report | preview.Diff | check.Result](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
