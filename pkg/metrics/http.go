package metrics

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// bindRetry is the pause between two tries to listen on an address.
	bindRetry = 500 * time.Millisecond
	// maxScrapes is how many scrapes are answered at the same time.
	maxScrapes = 4
)

// Endpoints are /metrics, /healthz and /readyz.
type Endpoints struct {
	Version  string
	HostRoot string
	Holders  *holders.Finder
	// State returns nil until there is one.
	State func() *State
	// Ping returns nil once the daemon's loop has answered.
	Ping func(context.Context) error
	Log  *slog.Logger
}

// Serve answers on a "tcp" or "unix" address until ctx ends. It waits for an
// address that is taken: during an upgrade the old instance still holds the port.
func (e *Endpoints) Serve(ctx context.Context, network, address string) {
	server := &http.Server{
		Handler:           e.handler(),
		ConnState:         new(connectionLimit).track,
		ErrorLog:          slog.NewLogLogger(e.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      15 * time.Second,
		IdleTimeout:       2 * time.Minute,
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	failures := journal.New(e.Log)
	for {
		if network == "unix" {
			removeDeadSocket(ctx, address)
		}
		l, err := (&net.ListenConfig{}).Listen(ctx, network, address)
		if err == nil {
			failures.Set()
			e.Log.Info("serving metrics and probes", "address", l.Addr())
			err = server.Serve(l)
		}
		if ctx.Err() != nil {
			return
		}
		failures.Set(listenFailure(address, err))
		if !wake.Sleep(ctx, bindRetry) {
			return
		}
	}
}

func listenFailure(address string, err error) journal.Entry {
	if errors.Is(err, syscall.EADDRINUSE) {
		return journal.Failure(slog.LevelWarn, address,
			"cannot serve metrics and probes yet, as is usual during an upgrade; will keep trying", err)
	}
	return journal.Failure(slog.LevelError, address,
		"cannot serve metrics and probes: check --http-address and --probe-socket; will keep trying", err)
}

// removeDeadSocket removes the socket that a killed container of the same pod has left.
func removeDeadSocket(ctx context.Context, path string) {
	info, err := os.Lstat(path)
	isSocket := err == nil && info.Mode().Type() == fs.ModeSocket
	if isSocket && kubelet.Knock(ctx, path) != nil {
		_ = os.Remove(path)
	}
}

func (e *Endpoints) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector{Endpoints: e},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.Handle("GET /healthz", probeHandler(e.live))
	mux.Handle("GET /readyz", probeHandler(e.ready))
	return mux
}
