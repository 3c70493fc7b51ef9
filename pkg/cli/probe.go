package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
)

// probeCommand returns the command that asks one instance for its health, through a Unix socket.
// An HTTP probe cannot do that during an upgrade: both instances share the host's network,
// so a probe of the new instance would reach the old one.
func (a *app) probeCommand() subcommand {
	return subcommand{
		Command: &cli.Command{
			Name:      "probe",
			Usage:     "ask the running plugin whether it is ready or live, for the probes of its pod",
			ArgsUsage: "ready|live",
			Action:    a.probe,
		},
		daemonFlags: []string{"probe-socket"},
		example:     "--probe-socket /run/probe/probe.sock ready",
		maxArgs:     1,
	}
}

func (a *app) probe(ctx context.Context, command *cli.Command) error {
	var urlPath string
	switch command.Args().First() {
	case "ready":
		urlPath = "/readyz"
	case "live":
		urlPath = "/healthz"
	default:
		return errors.New("write probe ready, or probe live")
	}
	if a.probeSocket == "" {
		return errors.New("set --probe-socket or PROBE_SOCKET, to the same path as for the plugin")
	}
	return metrics.Probe(ctx, a.probeSocket, urlPath)
}
