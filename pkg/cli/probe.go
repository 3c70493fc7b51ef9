package cli

import (
	"context"
	"errors"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
)

// probeCommand exists because two instances share the host's network during an
// upgrade, where an HTTP probe of the new one would reach the old.
func (f *flags) probeCommand() command {
	return command{uses: []string{"probe-socket"}, example: "--probe-socket /run/probe/probe.sock ready", maxArgs: 1, Command: &cli.Command{
		Name:      "probe",
		Usage:     "ask the instance behind --probe-socket whether it is ready, or live",
		ArgsUsage: "ready|live",
		Action: func(ctx context.Context, command *cli.Command) error {
			route := map[string]string{"ready": "/readyz", "live": "/healthz"}[command.Args().First()]
			if route == "" {
				return errors.New("write probe ready, or probe live")
			}
			if f.probeSocket == "" {
				return errors.New("set --probe-socket or PROBE_SOCKET, to the same path as for the plugin")
			}
			return metrics.Probe(ctx, f.probeSocket, route)
		},
	}}
}
