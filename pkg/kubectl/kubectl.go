// Package kubectl is the program "kubectl rdma": its commands, and its calls to the cluster's API.
//
// Each command has a file of its name. survey.go asks all nodes, and archive.go stores what
// they have said. The package builds for any system, and the node's programs do not link it.
package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // for a kubeconfig with an auth-provider
	"k8s.io/klog/v2"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// An exitCode is the error of a command that has printed its result, and whose result is not good.
type exitCode int

const (
	exitProblem exitCode = 1
	// exitUnknown is also for a command that could not do its work. So the code 1 always means a problem in the cluster.
	exitUnknown exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// outcome returns nil if there is neither a problem nor something unknown.
func outcome(hasProblem, hasUnknown bool) error {
	switch {
	case hasProblem:
		return exitProblem
	case hasUnknown:
		return exitUnknown
	}
	return nil
}

// A Build has what differs between the builds of the program.
type Build struct {
	// Version may be empty.
	Version string
	// TestImage is the image of "test" that belongs to this version.
	TestImage string
}

// Main runs the command in os.Args, and returns its exit code.
func Main(build Build) int {
	// Discard client-go's log, which has a line for each retry. Its calls return the errors that matter.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if info, ok := debug.ReadBuildInfo(); ok {
		build.Version = cmp.Or(build.Version, info.Main.Version) // "go install" records the module's version
	}
	return run(ctx, build, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

func run(ctx context.Context, build Build, args []string, streams genericiooptions.IOStreams) int {
	program, args := filepath.Base(args[0]), args[1:]
	// To complete a plugin's arguments, kubectl runs kubectl_complete-rdma. So a link with that name is enough.
	if strings.HasPrefix(program, "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newApp(streams, build.TestImage).rootCommand(build.Version)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)

	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	}
	fmt.Fprint(streams.ErrOut, safeLines("error: "+err.Error()))
	return int(exitUnknown)
}

// safeLines makes each line of a text fit for a terminal, and ends the last one.
func safeLines(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		fmt.Fprintln(&out, wording.Safe(strings.Trim(line, "\t\r\n")))
	}
	return out.String()
}

// An app has the streams, and the values of the flags that every command takes.
type app struct {
	genericiooptions.IOStreams
	kubeFlags *genericclioptions.ConfigFlags
	timeout   time.Duration
	testImage string
}

func newApp(streams genericiooptions.IOStreams, testImage string) *app {
	return &app{IOStreams: streams, testImage: testImage, kubeFlags: genericclioptions.NewConfigFlags(true)}
}

func (a *app) rootCommand(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-rdma",
		Short: "Show and test the RDMA adapters of a cluster that runs k8s-rdma-shared-dp",
		Long: "Show and test the RDMA adapters of a cluster that runs k8s-rdma-shared-dp.\n\n" +
			"The exit code is 0 if all is well, and 1 if there is a problem. It is 2 if no problem was found, but something could not be checked.",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rdma"},
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}, // kubectl's own completion calls this program
	}
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w: see --help", err) })

	a.kubeFlags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().DurationVar(&a.timeout, "timeout", 0,
		"How long to wait for each answer of a node or of the API server (default: --request-timeout, or else "+defaultTimeout.String()+")")
	root.AddCommand(a.statusCommand(), a.explainCommand(), a.checkCommand(), a.testCommand(), a.dumpCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Fprintln(a.Out, "kubectl rdma version", version) },
	})
	a.completeKubeFlags(root)
	return root
}

// oneArgument checks that a command has exactly one argument. what is its name in the help.
func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("write one %s after %q", what, command.CommandPath())
		}
		return nil
	}
}
