package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// gate runs "explain --diff". It shows what a new config would change on each node. It fails
// if the plugin would refuse the edit, or if a pool would lose all of its healthy slots.
func (e *explainer) gate(ctx context.Context, command *cli.Command) error {
	after, err := readConfigs(e.diffFile)
	if err != nil {
		return err
	}
	var before []foundConfig
	if command.Args().Present() {
		before, err = readConfigs(command.Args().First())
		if err != nil {
			return err
		}
	}
	sitePaths, err := e.sitePaths()
	if err != nil {
		return err
	}
	for _, found := range after {
		printProblems(found.Version)
	}

	var diffs []report.Diff
	for _, path := range sitePaths {
		siteDiffs, err := e.diffsOn(ctx, command, path, before, after)
		if err != nil {
			return err
		}
		diffs = append(diffs, siteDiffs...)
	}
	if err := e.printDiffs(diffs); err != nil {
		return err
	}
	if slices.ContainsFunc(diffs, emptiesPool) {
		return errReported
	}
	return nil
}

func emptiesPool(diff report.Diff) bool { return len(diff.Emptied) > 0 }

// readConfigs returns the configs in a file, which is either one plain config or manifests.
func readConfigs(argument string) ([]foundConfig, error) {
	path := inputPath(argument)
	data, err := hostfs.ReadStream(path, manifestsMiB)
	if err != nil {
		return nil, err
	}
	plain := config.ParseVersion(path, data)
	if plain.Config == nil && config.IsManifest(data) {
		return configsIn(path, data)
	}
	return []foundConfig{{Version: plain}}, nil
}

// sitePaths returns the paths of the nodes to ask about: each snapshot in --snapshots, or else --host-root.
func (e *explainer) sitePaths() ([]string, error) {
	if e.snapshotsDir == "" {
		return []string{e.hostRoot}, nil
	}
	return snapshotsIn(e.snapshotsDir)
}

// snapshotsIn returns the paths of the snapshots in a folder. Each archive
// and each subfolder counts as a snapshot, unless its name starts with a dot.
func snapshotsIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isHidden := strings.HasPrefix(entry.Name(), ".")
		isSnapshot := archiveExtension.MatchString(entry.Name()) || isFolder(path)
		if isSnapshot && !isHidden {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no snapshot: put a tar.gz of each kind of node there", dir)
	}
	return paths, nil
}

// diffsOn returns what each edit would change on one node.
// If before is nil, the new configs are compared with the config that is in force on that node.
func (e *explainer) diffsOn(
	ctx context.Context, command *cli.Command, sitePath string, before, after []foundConfig,
) ([]report.Diff, error) {
	s, err := openSite(sitePath, e.kubeletRoot)
	if err != nil {
		return nil, err
	}
	defer s.close()

	if before == nil {
		status, err := e.configInForce(s, command, e.configSource(command).Read())
		if err != nil {
			return nil, err
		}
		before = []foundConfig{{Version: status.InForce}}
	}
	edits := editsOf(before, after)
	for _, edit := range edits {
		if err := edit.check(s.judge()); err != nil {
			return nil, err
		}
	}
	if err := e.prepareSite(ctx, command, s, edits); err != nil {
		return nil, err
	}

	var diffs []report.Diff
	for _, edit := range edits {
		diff := report.Compare(sideOf(edit.before, s), sideOf(edit.after, s))
		if e.snapshotsDir != "" {
			diff.Node = s.name
		}
		if len(edits) > 1 {
			diff.Config = edit.object()
		}
		diffs = append(diffs, e.filtered(diff))
	}
	return diffs, nil
}

// prepareSite reads what the edits need to know of the node. It returns an error
// if --pool names no pool of the edits, or if the edits need labels that are unknown.
func (e *explainer) prepareSite(ctx context.Context, command *cli.Command, s *site, edits []edit) error {
	var configs []*config.Config
	for _, edit := range edits {
		configs = append(configs, edit.before.served(), edit.after.served())
	}
	needsLabels := slices.ContainsFunc(edits, edit.needsLabels)

	poolErr := e.pool.check(configs...)
	nodeErr := e.readNode(ctx, command, s, needsLabels)
	if err := errors.Join(poolErr, nodeErr); err != nil {
		return err
	}
	if needsLabels && s.labels == nil {
		return fmt.Errorf("without the node's labels the answer would be incomplete: "+
			"give --node-labels, or put them into %s.labels beside the snapshot", s.name)
	}
	return nil
}

// sideOf returns one side of a diff: a config, and the pools that it gives the node after all grace periods.
func sideOf(found foundConfig, s *site) report.Side {
	served := found.served()
	if !found.reaches(s.labels) {
		return report.Side{Config: served, Snapshot: s.settled(&config.Config{})}
	}
	return report.Side{Config: served, Snapshot: s.settled(served)}
}

// filtered returns the diff without the pools that --pool hides. A pool of --may-empty does not count as emptied.
func (e *explainer) filtered(diff report.Diff) report.Diff {
	diff.Pools = slices.DeleteFunc(diff.Pools, func(c report.Change) bool { return e.pool.hides(c.Resource) })
	diff.Stranded = slices.DeleteFunc(diff.Stranded, e.pool.hides)
	diff.Emptied = slices.DeleteFunc(diff.Emptied, e.pool.hides)
	diff.Emptied = slices.DeleteFunc(diff.Emptied, e.mayBeEmptied)
	return diff
}

func (e *explainer) mayBeEmptied(resource string) bool {
	return slices.ContainsFunc(e.mayEmpty, func(name string) bool { return isNamed(resource, name) })
}

// printDiffs prints the answer. The JSON is one object for one edit on one node, and otherwise a list.
// With --snapshots it is always a list, so that its form does not depend on the number of snapshots.
func (e *explainer) printDiffs(diffs []report.Diff) error {
	if e.output.value() == formatText {
		for _, diff := range diffs {
			fmt.Print(diff.Text())
		}
		return nil
	}
	if e.snapshotsDir == "" && len(diffs) == 1 {
		return printJSON(os.Stdout, diffs[0])
	}
	return printJSON(os.Stdout, diffs)
}
