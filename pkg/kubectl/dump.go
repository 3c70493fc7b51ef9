package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// logLines is how much a dump has of each log.
const logLines = 5000

// A dumpCommand holds the values of its flags.
type dumpCommand struct {
	*app
	filter nodeFilter
	output outputFlag
}

// A dumpResult tells what a dump has. Its JSON form is public.
type dumpResult struct {
	File string `json:"file"`
	// Nodes counts those whose report is in the dump.
	Nodes int `json:"nodes"`
	// Missing tells what the dump lacks, and why.
	Missing []string `json:"missing"`
}

func (a *app) dumpCommand() *cobra.Command {
	d := &dumpCommand{app: a}
	command := &cobra.Command{
		Use:   "dump [FILE]",
		Short: "Collect the state, config and log of all nodes in one archive, for a bug report",
		Long: "Write a new tar.gz for a bug report. For each node it has the plugin's report, config and log, the Node object, and a snapshot.\n" +
			`FILE can be "-" for standard output. The archive has no Secret, but it has IP addresses, labels and the names of pods.`,
		Example: "  kubectl rdma dump\n  kubectl rdma dump -l kubernetes.io/hostname=gpu-17 gpu-17.tar.gz",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name := time.Now().Format("rdma-dump-20060102-150405.tar.gz")
			if len(args) > 0 {
				name = args[0]
			}
			return d.run(command.Context(), name)
		},
	}
	d.filter.addSelectorTo(command)
	d.output.addTo(command, formatJSON)
	return command
}

// run does not fail for a problem that the dump shows, since that is what a dump is for.
func (d *dumpCommand) run(ctx context.Context, name string) error {
	c, err := d.connect()
	if err != nil {
		return err
	}
	var result dumpResult
	summary := d.Out
	switch {
	case name != "-":
		result, err = d.writeFile(ctx, c, name)
	case printers.IsTerminal(d.Out):
		err = errors.New("a terminal cannot show the archive: name a file, or redirect the output")
	default:
		summary = d.ErrOut
		result, err = d.write(ctx, c, d.Out)
	}
	if err != nil {
		return err
	}
	result.File = name
	if err := printResult(summary, d.output, result, result.text()); err != nil {
		return err
	}
	return outcome(false, len(result.Missing) > 0)
}

// writeFile never replaces a file, and leaves none after a failure.
func (d *dumpCommand) writeFile(ctx context.Context, c *cluster, name string) (dumpResult, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return dumpResult{}, err
	}
	result, writeErr := d.write(ctx, c, file)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return dumpResult{}, errors.Join(err, os.Remove(name))
	}
	return result, nil
}

func (d *dumpCommand) write(ctx context.Context, c *cluster, out io.Writer) (dumpResult, error) {
	archive := newArchiveWriter(out)
	learned, err := survey{cluster: c, filter: d.filter, progress: d.ErrOut, archive: archive}.run(ctx)
	if err != nil {
		return dumpResult{}, err
	}
	nodes := learned.withPlugins()
	c.nameHolders(ctx, d.ErrOut, nodes)

	missingByNode := make([][]string, len(nodes))
	inParallel(ctx, d.ErrOut, "Reading logs and snapshots", len(nodes), func(i int) {
		files := nodeFiles{cluster: c, archive: archive, node: nodes[i], plugins: learned.plugins[nodes[i].Name]}
		missingByNode[i] = files.addAll(ctx)
	})
	if ctx.Err() != nil {
		return dumpResult{}, ctx.Err()
	}

	result := dumpResult{Missing: []string{}}
	for _, n := range learned.Nodes {
		if len(n.Reports) > 0 {
			result.Nodes++
		}
	}
	for _, f := range fleet.Compare(learned.Fleet).Findings {
		if f.Level == fleet.Unknown {
			result.Missing = append(result.Missing, cmp.Or(f.Node, "the cluster")+": "+f.Message)
		}
	}
	result.Missing = append(result.Missing, slices.Concat(missingByNode...)...)
	archive.addSurvey(learned.Fleet, result.Missing)
	return result, archive.close()
}

func (r dumpResult) text() string {
	const shown = 10
	var out strings.Builder
	for _, missing := range r.Missing[:min(shown, len(r.Missing))] {
		fmt.Fprintln(&out, "missing ", wording.Safe(missing))
	}
	if len(r.Missing) > shown {
		fmt.Fprintf(&out, "missing  %d more, which %s lists\n", len(r.Missing)-shown, indexFile)
	}
	if r.File != "-" {
		fmt.Fprintf(&out, "Wrote %s. ", wording.Safe(r.File))
	}
	fmt.Fprintf(&out, "Nodes with a report: %d.\n", r.Nodes)
	return out.String()
}

// nodeFiles adds the files of one node that a survey does not read.
type nodeFiles struct {
	*cluster
	archive *archiveWriter
	node    *fleet.Node
	plugins []plugin
}

// addAll returns a line for each file that it could not get.
func (f nodeFiles) addAll(ctx context.Context) (missing []string) {
	add := func(file string, content []byte, err error) {
		if err != nil {
			missing = append(missing, fmt.Sprintf("%s: %s: %v", f.node.Name, file, err))
		} else if content != nil {
			f.archive.add(f.node.Name, file, content)
		}
	}
	if len(f.node.Reports) > 0 { // otherwise the report's gap is the snapshot's too
		content, err := f.snapshot(ctx)
		add("snapshot.tar.gz", content, err)
	}
	for i, p := range serving(f.plugins) {
		content, err := f.config(ctx, p)
		add(numbered("config", i), content, err)
	}
	for _, p := range f.plugins {
		content, err := f.log(ctx, p, false)
		add(p.pod+".log", content, err)
		if p.hasRestarted {
			content, err := f.log(ctx, p, true)
			add(p.pod+".previous.log", content, err)
		}
	}
	return missing
}

// snapshot takes the first that an installation gives, since all see the same host.
func (f nodeFiles) snapshot(ctx context.Context) ([]byte, error) {
	if stuck := stuckAdapter(f.node.Reports[0]); stuck != "" {
		return nil, fmt.Errorf("%s does not answer, and another read of it would hang too", stuck)
	}
	var gap fleet.Gap
	for _, p := range serving(f.plugins) {
		var content []byte
		content, gap = f.ask(ctx, p, "snapshot")
		if !gap.Exists() {
			return content, nil
		}
	}
	return nil, errors.New(gap.String())
}

// config returns nil for a pod without a ConfigMap. It does not read the pod's file, since that can come from a Secret.
func (f nodeFiles) config(ctx context.Context, p plugin) ([]byte, error) {
	if p.configMap == "" {
		return nil, nil
	}
	configMap, err := f.core.ConfigMaps(p.namespace).Get(ctx, p.configMap, metav1.GetOptions{})
	if err != nil {
		return nil, needing(right{verb: "get", resource: "configmaps", namespace: p.namespace}, err)
	}
	content, hasKey := configMap.Data["config.json"]
	if !hasKey {
		return nil, fmt.Errorf("the ConfigMap %s has no key config.json", p.configMap)
	}
	return []byte(content), nil
}

func (f nodeFiles) log(ctx context.Context, p plugin, previous bool) ([]byte, error) {
	options := &corev1.PodLogOptions{
		Container:  p.name,
		Previous:   previous,
		TailLines:  new(int64(logLines)),
		LimitBytes: new(int64(fileMiB << 20)),
	}
	content, err := f.core.Pods(p.namespace).GetLogs(p.pod, options).Do(ctx).Raw()
	return content, needing(right{verb: "get", resource: "pods/log", namespace: p.namespace}, err)
}
