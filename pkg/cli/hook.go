package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hook"
)

func hookCommand() command {
	return command{example: `'{"memlock": 1073741824}' <state.json`, maxArgs: 1, inWorkload: true, Command: &cli.Command{
		Name: "hook", Usage: "give a container its locked memory and interfaces; only the runtime calls this", ArgsUsage: "TASK",
		Action: func(_ context.Context, command *cli.Command) error {
			if err := hook.Run(command.Args().First(), os.Stdin); err != nil {
				fmt.Fprintln(os.Stderr, "RDMA hook:", err)
				os.Exit(hook.ExitCode(err))
			}
			return nil
		},
	}}
}
