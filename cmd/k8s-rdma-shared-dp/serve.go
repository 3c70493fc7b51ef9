package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
)

// stopTime bounds a stop even while a read of sysfs hangs in a wedged driver.
const stopTime = 800 * time.Millisecond

func (f *flags) serve(ctx context.Context, command *cli.Command) error {
	if err := atMost(0, command); err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer stop()

	log := f.logger()
	log.Info("starting", "version", version())
	done := make(chan error, 1)
	go func() {
		done <- daemon.Run(ctx, daemon.Options{
			Config: f.source(command), HostRoot: f.hostRoot, KubeletRoot: f.kubeletRoot,
			Route: plugin.Route(f.registration), UseCDI: f.useCDI,
			HTTPAddress: f.httpAddress, ProbeSocket: f.probeSocket, NodeName: f.nodeName, Kubeconfig: f.kubeconfig,
			Version: version(), Log: log, Hangups: hangups,
		})
	}()
	select {
	case err := <-done:
		if err != nil {
			log.Error("cannot start", "cause", err)
			return errReported
		}
	case <-ctx.Done():
		log.Info("stopping", "cause", context.Cause(ctx))
		select {
		case <-done:
		case <-time.After(stopTime):
		}
	}
	return nil
}
