package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hook"
)

func hookCommand() subcommand {
	return subcommand{
		Command: &cli.Command{
			Name:      "hook",
			Usage:     "only for the container runtime: give a container its locked memory and its interfaces",
			ArgsUsage: "TASK",
			Action:    runHook,
		},
		example:          `'{"memlock": 1073741824}' <state.json`,
		maxArgs:          1,
		ignoresVariables: true,
	}
}

// runHook exits by itself if the hook fails, because the hook has its own exit codes.
func runHook(_ context.Context, command *cli.Command) error {
	task := command.Args().First()
	if err := hook.Run(task, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "RDMA hook:", err)
		os.Exit(hook.ExitCode(err))
	}
	return nil
}
