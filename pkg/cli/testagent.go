package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/perftest"
)

func (a *app) testAgentCommand() subcommand {
	return subcommand{
		Command: &cli.Command{
			Name:      fabrictest.AgentCommand,
			Usage:     `only for "kubectl rdma test": do one step of the test on this node`,
			ArgsUsage: "STEP [REQUEST]",
			Action:    a.runTestAgent,
		},
		daemonFlags: []string{"host-root"},
		example:     `ports '{"version": 1, "pools": ["rdma/ib"]}'`,
		maxArgs:     2,
	}
}

func (a *app) runTestAgent(ctx context.Context, command *cli.Command) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	step := command.Args().First()
	if step == fabrictest.StepWait {
		<-ctx.Done()
		return nil
	}

	var request fabrictest.Request
	if err := json.Unmarshal([]byte(command.Args().Get(1)), &request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	reply, err := perftest.Answer(ctx, step, request, a.hostRoot)
	if err != nil {
		return err
	}
	return printJSON(os.Stdout, reply)
}
