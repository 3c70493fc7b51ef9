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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/check"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

type explainer struct {
	*app
	output                 option
	diff, nodeLabels, pool string

	state    daemon.State
	host     rdma.Host
	labels   map[string]string
	holdings []kubelet.Holding
}

func (a *app) explainCommand() command {
	e := &explainer{app: a}
	return command{
		uses:    []string{"config-file", "host-root", "kubelet-root-dir", "state-dir", "node-name", "kubeconfig"},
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
			return errors.New("the plugin would refuse this edit, and keep the config in force: " + wording.Join(next.Refusals, "; ", 1))
		}
	}
	if err := e.gather(ctx, command, status.InForce.Config.UsesLabels() || next.InForce.Config.UsesLabels()); err != nil {
		return err
	}
	if e.diff != "" {
		return e.showDiff(status.InForce.Config, next.InForce.Config)
	}
	return e.showReport(status)
}

// configInForce goes the way of a start: the file is an edit of the saved config.
func (e *explainer) configInForce(command *cli.Command) (status config.Status, err error) {
	source := e.source(command)
	if e.state, status, err = daemon.NewStore(e.hostRoot, e.kubeletRoot, e.stateDir).Start(source); err != nil {
		fmt.Fprintln(os.Stderr, "Cannot read the saved state, so this may differ from what the plugin serves:", err)
	}
	if status.InForce.Config == nil {
		fmt.Fprintln(os.Stderr, strings.Join(status.Refusals, "\n"))
		return status, errReported
	}
	printProblems(source, status.InForce)
	return status, nil
}

// gather reads what the running plugin would read.
func (e *explainer) gather(ctx context.Context, command *cli.Command, needsLabels bool) (err error) {
	if e.state.APIs == nil {
		e.state.APIs = map[config.API]string{config.DevicePlugin: ""}
	}
	if _, running := e.state.APIs[config.DRA]; e.DRA != nil && !running {
		e.state.APIs[config.DRA] = ""
	}
	if e.host, err = inventory.Scan(e.hostRoot, e.state.Keys); err != nil {
		return err
	}
	e.holdings, _ = kubelet.PathsOf(e.hostRoot, e.kubeletRoot).Holdings() // only root can read them, and they change no Healthy slot
	if command.IsSet("node-labels") {
		if e.labels, err = labels.ConvertSelectorToLabelsMap(e.nodeLabels); err != nil {
			return fmt.Errorf("--node-labels: write KEY=VALUE,KEY=VALUE: %w", err)
		}
	} else if needsLabels {
		client := node.Client{Name: e.nodeName, Kubeconfig: e.kubeconfig}
		defer client.Close()
		if e.labels, err = client.Labels(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "Cannot read the node's labels, which --node-labels can give:", err)
		}
	}
	return nil
}

// build gives the running plugin's snapshot if there is saved state, and
// otherwise the one after all grace periods.
func (e *explainer) build(c *config.Config) *pool.Snapshot {
	in := e.state.Input(c, e.host, e.labels, e.holdings)
	if e.state.Config == nil {
		return pool.Settle(in)
	}
	return pool.Build(nil, in, time.Now())
}

func (e *explainer) showReport(status config.Status) error {
	snapshot := e.build(status.InForce.Config)
	answer := report.Explain(snapshot)
	answer.ConfigHash, answer.Node = status.InForce.Hash(), e.nodeName
	e.addSlotsInUse(answer.Pools, snapshot)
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
func (e *explainer) addSlotsInUse(pools []report.Pool, snapshot *pool.Snapshot) {
	_, inUse, exact := metrics.NewFinder(e.hostRoot, kubelet.PathsOf(e.hostRoot, e.kubeletRoot)).Holders(snapshot)
	if !exact {
		inUse = map[string]int{}
		for resource, held := range kubelet.Held(e.holdings) {
			inUse[resource] = len(slices.Compact(held))
		}
	}
	for i, p := range pools {
		if slices.Contains(p.APIs, config.DevicePlugin) && (exact || e.holdings != nil) {
			pools[i].SlotsInUse, pools[i].AtMost = new(inUse[p.Resource]), !exact
		}
	}
}

func (e *explainer) showDiff(before, after *config.Config) error {
	if err := e.checkPool(before, after); err != nil {
		return err
	}
	if e.labels == nil && (before.UsesLabels() || after.UsesLabels()) {
		return errors.New("without the node's labels the answer would be incomplete: give --node-labels")
	}
	diff := report.Compare(e.build(before), e.build(after))
	diff.Pools = slices.DeleteFunc(diff.Pools, func(p report.Change) bool { return !e.shows(p.Resource) })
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
		resources = append(resources, c.Resources()...)
	}
	if e.pool == "" || slices.ContainsFunc(resources, e.shows) {
		return nil
	}
	const shown = 16
	slices.Sort(resources)
	return fmt.Errorf("there is no pool %s: the config has %s", wording.Quote(e.pool), wording.Join(slices.Compact(resources), ", ", shown))
}

func printJSON[T report.Explanation | report.Diff | check.Result](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
