// Command k8s-rdma-shared-dp is a Kubernetes device plugin that lets many pods
// share a node's InfiniBand and RoCE adapters.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/urfave/cli/v3"
	"k8s.io/klog/v2"
)

const name = "k8s-rdma-shared-dp"

// errReported makes the exit status 1 for a command that has said why.
var errReported = errors.New("reported")

func main() {
	// client-go would log each retry. What matters comes back to us as an error.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	if err := newCommand().Run(context.Background(), os.Args); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		}
		os.Exit(1)
	}
}

func newCommand() *cli.Command {
	var f flags
	root := &cli.Command{
		Name:            name,
		Usage:           "share a node's InfiniBand and RoCE adapters among pods",
		Description:     "Without a command it serves kubelet. SIGHUP rereads the config and registers again.",
		Version:         version(),
		Flags:           f.define(),
		Action:          f.serve,
		Commands:        []*cli.Command{f.validateCommand(), f.explainCommand(), f.checkCommand(), f.snapshotCommand(), f.probeCommand()},
		HideHelpCommand: true,
	}
	for _, command := range append([]*cli.Command{root}, root.Commands...) {
		command.OnUsageError = func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			return fmt.Errorf("%w: see --help", err)
		}
	}
	return root
}

// atMost refuses arguments past the first n.
func atMost(n int, command *cli.Command) error {
	if command.NArg() > n {
		return fmt.Errorf("unexpected argument %q: see --help", command.Args().Get(n))
	}
	return nil
}
