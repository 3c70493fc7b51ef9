// Package cli is the command line, which both binaries share.
//
// Each command has a file of its name, and serve.go is what runs without a command.
// gate.go is "explain --diff".
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/urfave/cli/v3"
	"k8s.io/klog/v2"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Program is one binary.
type Program struct {
	Name string
	// Version may be empty. The program then reports the version that Go has recorded in the binary.
	Version string
	// DRA makes the front end for Dynamic Resource Allocation. It is nil in a binary without DRA.
	DRA daemon.NewFrontEnd
	// Classes returns the manifests that pods need to claim the pools, with claim
	// templates for the number of GPUs in the options. It is nil in a binary without DRA.
	Classes func(c *config.Config, options ClassOptions) (string, error)
}

// errReported is the error of a command that has already printed why it fails.
// The program exits with 1, and prints nothing more.
var errReported = errors.New("reported")

// Main runs the command in os.Args, and exits if it fails.
func (p Program) Main() {
	// Discard client-go's log, which has a line for each retry. Its calls return the errors that matter.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	cli.HelpPrinter = printHelp

	err := p.rootCommand().Run(context.Background(), os.Args)
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
	}
	os.Exit(1)
}

// An app is a program with the values of the flags that every command accepts.
type app struct {
	Program
	flags
}

// rootCommand returns the daemon's command, with all other commands below it.
func (p Program) rootCommand() *cli.Command {
	a := &app{Program: p}
	root := &cli.Command{
		Name:  p.Name,
		Usage: "share a node's InfiniBand and RoCE adapters among pods",
		Description: "Without a command, this program runs as the device plugin of a node.\n" +
			"SIGHUP makes the plugin read its config again, and accept the node's hardware as it is now.\n" +
			"For the plugin, you can also set each option below with an environment variable, such as CONFIG_FILE for --config-file.",
		Version:      version(p.Version),
		Flags:        a.define(),
		Action:       a.serve,
		OnUsageError: usageError,
		// The library's own handler would exit, and that is Main's job.
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
	}
	for _, sub := range a.subcommands() {
		root.Commands = append(root.Commands, sub.build(root))
	}
	return root
}

// subcommands returns the commands in the order of the help.
func (a *app) subcommands() []subcommand {
	all := []subcommand{
		a.validateCommand(),
		a.explainCommand(),
		a.checkCommand(),
		a.execCommand(),
		a.snapshotCommand(),
		a.probeCommand(),
		hookCommand(),
		a.testAgentCommand(),
	}
	if a.Classes != nil {
		all = append(all, a.classesCommand())
	}
	return append(all, versionCommand())
}

// usageError points to the help. The library would print all of the help after the error.
func usageError(_ context.Context, _ *cli.Command, err error, _ bool) error {
	return fmt.Errorf("%w: see --help", err)
}

// unknownCommand returns the error for a first argument that is not a command.
func unknownCommand(root *cli.Command) error {
	var names []string
	for _, c := range root.Commands {
		names = append(names, c.Name)
	}
	word := root.Args().First()
	if near := wording.Nearest(word, names); near != "" {
		return fmt.Errorf("unknown command %s: did you mean %q?", wording.Quote(word), near)
	}
	return fmt.Errorf("unknown command %s: the commands are %s", wording.Quote(word), strings.Join(names, ", "))
}
