package cli

import (
	"context"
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

// These two limits keep a stop under one second, even while a driver is stuck or nobody reads the log.
const (
	// stopTime is how long the daemon may take to stop.
	stopTime = 700 * time.Millisecond
	// flushTime is how long the last lines of the log may take to be written.
	flushTime = 200 * time.Millisecond
)

// startTime is how long the heap keeps its usual size. That is long enough
// for the daemon to start on a usual host. A small heap would slow the start down.
const startTime = 2 * time.Second

// serve runs the daemon until a signal stops it. It is what the program does without a command.
func (a *app) serve(ctx context.Context, root *cli.Command) error {
	if root.Args().Present() {
		return unknownCommand(root)
	}
	if err := readVariables(root, daemonFlagNames()); err != nil {
		return err
	}
	if err := a.checkForDaemon(); err != nil {
		return err
	}

	signal.Ignore(syscall.SIGPIPE) // otherwise a write to a closed standard error would end the program
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	ctx, stopCatching := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer stopCatching()

	log, flushLog := a.openLog()
	defer flushLog()
	log.Info("starting", "version", root.Version)

	shrinkTimer := time.AfterFunc(startTime, shrinkHeap)
	defer shrinkTimer.Stop()

	return runDaemon(ctx, a.daemonOptions(root, log, hangups))
}

func (a *app) daemonOptions(root *cli.Command, log *slog.Logger, hangups chan os.Signal) daemon.Options {
	source := a.configSource(root)
	source.Patient = false // the daemon must not wait for a pipe
	return daemon.Options{
		Config:       source,
		HostRoot:     a.hostRoot,
		KubeletRoot:  a.kubeletRoot,
		StateDir:     a.stateDir,
		HookDir:      a.hookDir,
		HookProgram:  "/proc/self/exe",
		Route:        deviceplugin.Route(a.registration.value()),
		UseCDI:       a.useCDI,
		HTTPAddress:  a.httpAddress,
		ProbeSocket:  a.probeSocket,
		NodeName:     a.nodeName,
		Kubeconfig:   a.kubeconfig,
		ReportToNode: a.reportToNode,
		DRA:          a.DRA,
		Version:      root.Version,
		Log:          log,
		SIGHUPs:      hangups,
		NotifySocket: os.Getenv("NOTIFY_SOCKET"),
		BootTime:     bootTime(),
	}
}

// runDaemon runs the daemon until it fails or ctx ends. After ctx has ended, it waits for at most stopTime.
func runDaemon(ctx context.Context, options daemon.Options) error {
	done := make(chan error, 1)
	go func() { done <- daemon.Run(ctx, options) }()

	select {
	case err := <-done:
		if err != nil {
			options.Log.Error("cannot start", "cause", err)
			return errReported
		}
		return nil
	case <-ctx.Done():
		options.Log.Info("stopping", "cause", context.Cause(ctx))
	}

	select {
	case <-done:
	case <-time.After(stopTime):
	}
	return nil
}

// openLog returns the daemon's log, and the function that writes its last lines.
// The lines go through a queue, so that the daemon never waits for the reader of standard error.
func (f *flags) openLog() (log *slog.Logger, flush func()) {
	queue := journal.NewQueue(os.Stderr, func(dropped int) {
		log.Warn("dropped lines, since the log was not being read", "lines", dropped)
	})
	log = slog.New(f.logHandler(queue))
	return log, func() { queue.Close(flushTime) }
}

func (f *flags) logHandler(out io.Writer) slog.Handler {
	var level slog.Level
	_ = level.UnmarshalText([]byte(f.logLevel.value())) // slog knows every word that the flag allows
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat.value() == formatJSON {
		return slog.NewJSONHandler(out, options)
	}
	return slog.NewTextHandler(out, options)
}

// shrinkHeap lowers the daemon's idle memory, unless the operator has set GOGC. By default, Go lets the heap
// grow to at least 4 MiB before it collects garbage. This halves that size. An idle daemon uses less than 1 MiB.
func shrinkHeap() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	debug.FreeOSMemory()
}
