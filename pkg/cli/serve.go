package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
)

// These bound a stop, even while a driver is stuck or nobody reads the log.
const (
	stopTime  = 700 * time.Millisecond
	flushTime = 200 * time.Millisecond
)

// startTime is enough to start on a usual host, which a small heap would slow down.
const startTime = 2 * time.Second

// shrinkHeap halves the 4 MiB that Go lets a heap grow to at least. An idle daemon uses less than 1 MiB of it.
func shrinkHeap() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	debug.FreeOSMemory()
}

func (a *app) serve(ctx context.Context, root *cli.Command) error {
	if root.Args().Present() {
		return unknownCommand(root)
	}
	var names []string
	for _, flag := range new(flags).define() {
		names = append(names, flag.Names()[0])
	}
	if err := readVariables(root, names...); err != nil {
		return err
	}
	if err := errors.Join(a.registration.check(), a.logLevel.check(), a.logFormat.check(), isAddress(a.httpAddress), isFolder(a.hostRoot)); err != nil {
		return err
	}
	if a.reportToNode && a.nodeName == "" {
		return errors.New("--report-to-node needs the node's name: set --node-name or NODE_NAME")
	}
	signal.Ignore(syscall.SIGPIPE) // or a closed stderr would end the program
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer stop()

	var log *slog.Logger
	queue := journal.NewQueue(os.Stderr, func(dropped int) { log.Warn("dropped lines, since the log was not being read", "lines", dropped) })
	defer queue.Close(flushTime)
	log = a.logger(queue)
	log.Info("starting", "version", root.Version)

	options := daemon.Options{
		Config: a.source(root), HostRoot: a.hostRoot, KubeletRoot: a.kubeletRoot, StateDir: a.stateDir, HookDir: a.hookDir,
		Route: deviceplugin.Route(a.registration.value), UseCDI: a.useCDI, HTTPAddress: a.httpAddress, ProbeSocket: a.probeSocket,
		NodeName: a.nodeName, Kubeconfig: a.kubeconfig, ReportToNode: a.reportToNode, DRA: a.DRA,
		Version: root.Version, Log: log, Hangups: hangups, NotifySocket: os.Getenv("NOTIFY_SOCKET"), BootTime: bootTime(),
	}
	options.Config.Patient = false
	defer time.AfterFunc(startTime, shrinkHeap).Stop()
	done := make(chan error, 1)
	go func() { done <- daemon.Run(ctx, options) }()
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

func (f *flags) logger(out io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.logLevel.value)) // the flag takes no other
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat.value == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
