package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hook"
)

func hookCommand() subcommand {
	return subcommand{
		Command: &cli.Command{
			Name:      "hook",
			Usage:     "give a container its locked memory and interfaces; only the runtime calls this",
			ArgsUsage: "TASK",
			Action: func(_ context.Context, command *cli.Command) error {
				runHook(command.Args().First())
				return nil
			},
		},
		example:          `'{"memlock": 1073741824}' <state.json`,
		maxArgs:          1,
		ignoresVariables: true,
	}
}

// isCallOfRuntime recognizes the arguments that a CDI spec gives to the hook. The runtime starts
// the program once for each rail of a container, so those calls do not wait for all commands to be built.
func isCallOfRuntime(args []string) bool {
	return len(args) == 3 && args[1] == "hook" && strings.HasPrefix(args[2], "{")
}

// runHook exits by itself if the hook fails, because the hook has its own exit codes.
func runHook(task string) {
	if err := hook.Run(task, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "RDMA hook:", err)
		os.Exit(hook.ExitCode(err))
	}
}
