package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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
	if command.Args().Present() {
		return fmt.Errorf("unknown command %q: did you mean %q? See --help", command.Args().First(), cli.SuggestCommand(command.Commands, command.Args().First()))
	}
	if err := errors.Join(f.registration.check(), f.logLevel.check(), f.logFormat.check(), isAddress(f.httpAddress)); err != nil {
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
			Route: plugin.Route(f.registration.value), UseCDI: f.useCDI,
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

func (f *flags) logger() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.logLevel.value)) // the flag takes no other
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
