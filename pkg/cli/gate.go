package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// An edit is one config before and after. A side is zero if its object is added or removed.
type edit struct{ before, after found }

// gate shows each change of meaning on each site. It fails if the plugin would refuse an edit, or if that would empty a pool.
func (e *explainer) gate(ctx context.Context, command *cli.Command) error {
	paths := []string{e.hostRoot}
	var before []found
	after, err := readConfigs(e.diff)
	if err == nil && command.Args().Present() {
		before, err = readConfigs(command.Args().First())
	}
	if err == nil && e.snapshots != "" {
		paths, err = snapshotsIn(e.snapshots)
	}
	if err != nil {
		return err
	}
	for _, f := range after {
		printProblems(daemon.Source{}, f.Version)
	}
	var diffs []report.Diff
	for _, path := range paths {
		more, err := e.diffsOn(ctx, command, path, before, after)
		if err != nil {
			return err
		}
		diffs = append(diffs, more...)
	}
	return e.showDiffs(diffs)
}

// readConfigs takes a config, or manifests.
func readConfigs(argument string) ([]found, error) {
	path := pathOf(argument)
	data, err := hostfs.ReadStream(path, manifestsMiB)
	if err != nil {
		return nil, err
	}
	if v := config.ParseVersion(path, data); v.Config != nil || !config.IsManifest(data) {
		return []found{{Version: v}}, nil
	}
	return configsIn(path, data)
}

// editsOf pairs the configs by their objects. Of two with one name, kubectl applies the later.
func editsOf(before, after []found) []edit {
	if len(before) == 1 && len(after) == 1 {
		return []edit{{before[0], after[0]}}
	}
	byObject := map[string]edit{}
	for _, f := range before {
		byObject[f.object] = edit{before: f}
	}
	for _, f := range after {
		byObject[f.object] = edit{byObject[f.object].before, f}
	}
	return slices.SortedFunc(maps.Values(byObject), func(a, b edit) int { return strings.Compare(a.object(), b.object()) })
}

func (c edit) object() string { return cmp.Or(c.after.object, c.before.object) }

// refusal also counts the faults of a config that has no good one before it.
func (c edit) refusal(judge daemon.Judge) error {
	before := config.Status{InForce: c.before.Version}
	refusals := judge.After(before, c.after.Version).Refusals
	if faults := c.after.Faults(); before.Fallback().Config == nil && len(faults) > 0 {
		refusals = []string{faults[0].String()}
	}
	if len(refusals) > 0 {
		return errors.New("the plugin would refuse this edit: " + wording.Join(refusals, "; ", 3))
	}
	return nil
}

func (e *explainer) diffsOn(ctx context.Context, command *cli.Command, path string, before, after []found) (diffs []report.Diff, err error) {
	s, err := openSite(path)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if before == nil {
		status, err := e.configInForce(s, command)
		if err != nil {
			return nil, err
		}
		before = []found{{Version: status.InForce}}
	}
	edits, needsLabels := editsOf(before, after), false
	var configs []*config.Config
	for _, c := range edits {
		if err := c.refusal(s.judge()); err != nil {
			return nil, err
		}
		for _, f := range []found{c.before, c.after} {
			configs = append(configs, f.served())
			needsLabels = needsLabels || f.served().UsesLabels() || len(f.nodeSelector) > 0
		}
	}
	if err := errors.Join(e.checkPool(configs...), e.gather(ctx, command, s, needsLabels)); err != nil {
		return nil, err
	} else if needsLabels && s.labels == nil {
		return nil, fmt.Errorf("without the node's labels the answer would be incomplete: give --node-labels, or put them into %s.labels beside the snapshot", s.name)
	}
	for _, c := range edits {
		diff := report.Compare(c.before.on(s), c.after.on(s))
		if e.snapshots != "" {
			diff.Node = s.name
		}
		if len(edits) > 1 {
			diff.Config = c.object()
		}
		diffs = append(diffs, diff)
	}
	return diffs, nil
}

// served returns a config with no pool for one that is absent or cannot be used.
func (f found) served() *config.Config {
	empty, _ := config.Parse("", []byte(`{"configList": []}`))
	return cmp.Or(f.Config, empty)
}

func (f found) on(s *site) report.Side {
	c := f.served()
	if !labels.SelectorFromValidatedSet(f.nodeSelector).Matches(labels.Set(s.labels)) {
		return report.Side{Config: c, Snapshot: s.settled(&config.Config{})}
	}
	return report.Side{Config: c, Snapshot: s.settled(c)}
}

func (e *explainer) showDiffs(diffs []report.Diff) (err error) {
	failed := false
	for i := range diffs {
		d := &diffs[i]
		d.Pools = slices.DeleteFunc(d.Pools, func(p report.Change) bool { return !e.shows(p.Resource) })
		d.Stranded = slices.DeleteFunc(d.Stranded, func(resource string) bool { return !e.shows(resource) })
		d.Emptied = slices.DeleteFunc(d.Emptied, func(resource string) bool {
			return !e.shows(resource) || slices.ContainsFunc(e.mayEmpty, func(name string) bool { return isNamed(resource, name) })
		})
		failed = failed || len(d.Emptied) > 0
	}
	switch {
	case e.output.value == "json" && e.snapshots == "" && len(diffs) == 1:
		err = printJSON(os.Stdout, diffs[0])
	case e.output.value == "json":
		err = printJSON(os.Stdout, diffs)
	default:
		for _, d := range diffs {
			fmt.Print(d.Text())
		}
	}
	if err == nil && failed {
		return errReported
	}
	return err
}
