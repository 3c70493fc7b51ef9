package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// anyNumber is the maxArgs of a command that takes any number of arguments.
const anyNumber = math.MaxInt

// A subcommand is a command, with the facts from which its help and its first checks are made.
type subcommand struct {
	*cli.Command
	// daemonFlags names the daemon's flags that the command uses. It accepts the other flags, and ignores them.
	daemonFlags []string
	// example is the arguments of the example in the help.
	example string
	// maxArgs is the largest number of arguments that the command takes.
	maxArgs int
	// ignoresVariables is set for a command that runs with a workload's environment.
	// Those variables belong to the job, so they must not set the plugin's flags.
	ignoresVariables bool
}

// build returns the command as the library runs it.
func (s subcommand) build(root *cli.Command) *cli.Command {
	command := s.Command
	command.CustomHelpTemplate = s.help(root)
	command.HideHelpCommand = true // a file may be named "help"
	command.OnUsageError = usageError
	command.Before = s.before
	return command
}

// before checks the number of arguments and reads the environment variables, before the command runs.
func (s subcommand) before(ctx context.Context, command *cli.Command) (context.Context, error) {
	if command.NArg() > s.maxArgs {
		firstExtra := command.Args().Get(s.maxArgs)
		return ctx, fmt.Errorf("unexpected argument %s: see --help", wording.Quote(firstExtra))
	}
	if s.ignoresVariables {
		return ctx, nil
	}
	return ctx, readVariables(command, s.daemonFlags)
}

// help returns the text of "help COMMAND". Of the daemon's flags, it shows only those that the command uses.
func (s subcommand) help(root *cli.Command) string {
	options := slices.Clone(s.Flags)
	for _, flag := range root.Flags {
		if slices.Contains(s.daemonFlags, flag.Names()[0]) {
			options = append(options, flag)
		}
	}
	fullName := root.Name + " " + s.Name

	var help strings.Builder
	fmt.Fprintf(&help, "%s: %s\n", fullName, s.Usage)
	fmt.Fprintf(&help, "\nUSAGE:\n   %s [options] %s\n", fullName, s.ArgsUsage)
	if len(options) > 0 {
		fmt.Fprint(&help, "\nOPTIONS:\n")
	}
	for _, flag := range options {
		fmt.Fprintf(&help, "   %s\n", helpLine(flag))
	}
	fmt.Fprintf(&help, "\nEXAMPLE:\n   %s\n", strings.TrimSpace(fullName+" "+s.example))
	return help.String()
}

// helpLine names a flag once. For a flag that takes a list, the library would print "--preset LIST [ --preset LIST ]".
func helpLine(flag cli.Flag) string {
	names, usage, _ := strings.Cut(flag.String(), "\t")
	name, _, _ := strings.Cut(names, " [ ")
	return name + "\t" + usage
}

// printHelp prints a subcommand's help as plain text, and leaves the root's help to the library.
// Releases are built without text/template, which would keep the linker from dropping unused code.
func printHelp(out io.Writer, template string, data any) {
	command, isCommand := data.(*cli.Command)
	if isCommand && command.CustomHelpTemplate != "" {
		fmt.Fprint(out, command.CustomHelpTemplate)
		return
	}
	cli.DefaultPrintHelp(out, template, data)
}
