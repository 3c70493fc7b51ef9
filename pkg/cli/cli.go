// Package cli is the command line, which both binaries share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
	"k8s.io/klog/v2"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Program is one binary.
type Program struct {
	// Version may be empty, for the one that Go has recorded.
	Name, Version string
	// DRA is nil in a binary without that API, as is Classes.
	DRA daemon.NewFrontEnd
	// Classes returns the manifests that pods need to claim the pools, with claim
	// templates for that many GPUs.
	Classes func(c *config.Config, options ClassOptions) (string, error)
}

// errReported makes the exit status 1 for a command that has said why.
var errReported = errors.New("reported")

// Main runs the command in os.Args, and exits if it fails.
func (p Program) Main() {
	// client-go would log each retry. What matters comes back to us as an error.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	// A command's help is plain text, since templates would keep the linker from dropping unused code.
	cli.HelpPrinter = func(out io.Writer, help string, data any) {
		if c, ok := data.(*cli.Command); ok && c.CustomHelpTemplate != "" {
			fmt.Fprint(out, c.CustomHelpTemplate)
		} else {
			cli.DefaultPrintHelp(out, help, data)
		}
	}

	if err := p.command().Run(context.Background(), os.Args); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintf(os.Stderr, "%s: %v\n", p.Name, err)
		}
		os.Exit(1)
	}
}

// An app is a program with the values of the flags that every command accepts.
type app struct {
	Program
	flags
}

// A command is a subcommand, with what its help needs.
type command struct {
	*cli.Command
	// uses names the daemon's flags that apply. It accepts the others, and ignores them.
	uses []string
	// example is its arguments.
	example string
	// maxArgs is -1 for any number.
	maxArgs int
	// inWorkload tells that the environment is a job's, and none of our concern.
	inWorkload bool
}

func (p Program) command() *cli.Command {
	a := &app{Program: p}
	root := &cli.Command{
		Name:  p.Name,
		Usage: "share a node's InfiniBand and RoCE adapters among pods",
		Description: "Without a command it serves kubelet. SIGHUP rereads the config, forgets lost devices and registers again.\n" +
			"Each option below also reads its variable: --config-file reads CONFIG_FILE.",
		Version:        version(p.Version),
		Flags:          a.define(),
		Action:         a.serve,
		OnUsageError:   usageError,
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Main exits
	}
	commands := []command{a.validateCommand(), a.explainCommand(), a.checkCommand(), a.execCommand(), a.snapshotCommand(), a.probeCommand(), hookCommand()}
	if p.Classes != nil {
		commands = append(commands, a.classesCommand())
	}
	for _, c := range append(commands, versionCommand()) {
		root.Commands = append(root.Commands, c.complete(root))
	}
	return root
}

func (c command) complete(root *cli.Command) *cli.Command {
	options := slices.Clone(c.Flags)
	for _, flag := range root.Flags {
		if slices.Contains(c.uses, flag.Names()[0]) {
			options = append(options, flag)
		}
	}
	help := fmt.Sprintf("%s %s: %s\n\nUSAGE:\n   %[1]s %[2]s [options] %[4]s\n", root.Name, c.Name, c.Usage, c.ArgsUsage)
	if len(options) > 0 {
		help += "\nOPTIONS:\n"
	}
	for _, flag := range options {
		help += "   " + flag.String() + "\n"
	}
	c.CustomHelpTemplate = help + fmt.Sprintf("\nEXAMPLE:\n   %s\n", strings.TrimSpace(root.Name+" "+c.Name+" "+c.example))
	c.HideHelpCommand = true // a file may be named "help"
	c.OnUsageError = usageError
	c.Before = func(ctx context.Context, parsed *cli.Command) (context.Context, error) {
		if c.maxArgs >= 0 && parsed.NArg() > c.maxArgs {
			return ctx, fmt.Errorf("unexpected argument %s: see --help", wording.Quote(parsed.Args().Get(c.maxArgs)))
		} else if c.inWorkload {
			return ctx, nil
		}
		return ctx, readVariables(parsed, c.uses...)
	}
	return c.Command
}

func usageError(_ context.Context, _ *cli.Command, err error, _ bool) error {
	return fmt.Errorf("%w: see --help", err)
}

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
