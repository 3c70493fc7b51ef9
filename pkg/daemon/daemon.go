// Package daemon joins the other packages in one loop, which is the only writer
// of the snapshot:
//
//	config file ─┐                                      ┌─> cdi         spec files, written first
//	node labels ─┼─> one loop ─> pool.Build ─> snapshot ┼─> front ends  device plugin; DRA
//	host scans ──┤                                      ├─> reporters   log, metrics, Node condition
//	saved state ─┘                                      └─> saved state
//
// The loop never waits for hardware, the API server or a client. Each input has a
// goroutine that leaves its newest value for the loop, and each output has one
// that takes the loop's newest value.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// Options mirror the command line.
type Options struct {
	Config                Source
	HostRoot, KubeletRoot string
	Route                 deviceplugin.Route
	UseCDI                bool
	// HookDir is a folder of the host, or empty.
	HookDir string
	// HTTPAddress and ProbeSocket are off if empty. For StateDir, see [Store].
	HTTPAddress, ProbeSocket string
	StateDir                 string
	NodeName, Kubeconfig     string
	ReportToNode             bool
	Version                  string
	// Log must not block, since the loop writes to it.
	Log *slog.Logger
	// Hangups has a value for each request to reread the config, forget lost
	// devices and register again.
	Hangups <-chan os.Signal
	// NotifySocket, if set, is where systemd waits to hear that the pools' sockets listen.
	NotifySocket string
	// BootTime is when the host booted, or zero.
	BootTime time.Time
	// DRA is nil in a binary without that API.
	DRA NewFrontEnd
}

// NewFrontEnd makes a front end from the parts that it shares with the daemon.
type NewFrontEnd func(k *kubelet.Kubelet, api *node.Client, cdiDir string, log *slog.Logger) FrontEnd

// A FrontEnd offers pools to Kubernetes through one API. It is safe for
// concurrent use, and no method but Run blocks.
type FrontEnd interface {
	API() config.API
	// Run serves until ctx ends. It calls changed when Problem has a new answer.
	Run(ctx context.Context, changed func())
	// Problem tells why it cannot serve any pool.
	Problem() pool.Problem
	// Offer replaces what is served, and tells whether it may write to the API server.
	// With a nil snapshot it has no socket, and leaves kubelet to another instance.
	Offer(snapshot *pool.Snapshot, mayWrite bool)
	// Restart connects to Kubernetes again.
	Restart()
	// Lacks describes the parts of a snapshot that Kubernetes does not have from it.
	Lacks(*pool.Snapshot) []string
}

type daemon struct {
	Options
	tasks   sync.WaitGroup
	kubelet *kubelet.Kubelet
	node    *node.Client
	judge   Judge

	// The inputs. Each notifies stale after it has left a new value.
	stale, hungUp wake.Signal
	pings         chan struct{}
	configs       wake.Latest[config.Status]
	scans         wake.Latest[*inventory.Result]
	labels        labelFeed
	watcher       *inventory.Watcher

	// The outputs. specs is nil if it is off.
	specs        *cdi.Store
	hooks        *cdi.Hooks
	store        *Store
	devicePlugin *deviceplugin.FrontEnd
	frontEnds    []FrontEnd
	linksToRaise wake.Latest[*pool.Snapshot]
	published    wake.Latest[*status]
	journal      *journal.Journal

	// The loop alone uses these. host and holdings are the last answers without an error.
	snapshot         *pool.Snapshot
	state            State
	host             rdma.Host
	holdings         []kubelet.Holding
	lastPeers        kubelet.Peers
	scanned, everFit bool
}

// Run serves until ctx ends. It fails only at start, if faults have left the config with no pool and no
// earlier config is known. Even then it goes on if something can probe it, or if kubelet waits for it.
func Run(ctx context.Context, o Options) error {
	d := &daemon{
		Options: o, stale: wake.NewSignal(), hungUp: wake.NewSignal(), pings: make(chan struct{}),
		node:    &node.Client{Name: o.NodeName, Kubeconfig: o.Kubeconfig},
		watcher: inventory.NewWatcher(o.HostRoot, o.Log), journal: journal.New(o.Log),
		store: NewStore(o.HostRoot, o.KubeletRoot, o.StateDir),
		judge: Judge{HostRoot: o.HostRoot, Lacks: Lacks{HookDir: o.HookDir == "", DRA: o.DRA == nil}},
	}
	defer d.node.Close()
	defer d.store.file.Close()

	file := d.Config.Read()
	state, err := d.store.Load(file)
	if err != nil {
		d.Log.Warn("cannot read the saved state, so starting without it", "cause", err)
	}
	d.state = state
	d.state.UseCDI, d.state.Lacks = d.UseCDI, d.judge.Lacks
	first := d.judge.AfterRead(state.InForce(), file)
	d.journal.Set(report.ConfigEntries(first)...)
	isWatched := d.HTTPAddress != "" || d.ProbeSocket != "" || d.NotifySocket != ""
	if !first.InForce.Usable() && !isWatched {
		return errors.New("no pool of the config can be served, and no good config is known: stopping, so that a rollout does not go on")
	}
	d.configs.Set(first)

	d.kubelet = kubelet.New(ctx, kubelet.PathsOf(d.HostRoot, d.KubeletRoot), d.Log)
	if d.UseCDI || d.DRA != nil { // DRA can give devices only through CDI
		d.specs = cdi.NewStore(cdi.Dir(d.HostRoot))
		defer d.specs.Close()
	}
	d.hooks = cdi.NewHooks(d.HostRoot, d.HookDir)
	defer d.hooks.Close()
	if d.HookDir != "" {
		d.hooks.Keep(heldNames(d.kubelet.Paths))
	}
	d.startInputs(ctx, first)
	d.startOutputs(ctx)
	d.loop(ctx)
	d.tasks.Wait()
	return nil
}

func (d *daemon) startInputs(ctx context.Context, first config.Status) {
	// A first list without a slow device would replace a running instance's, or fail pods after a reboot.
	start := inventory.Start{Keys: d.state.Keys, Patient: d.peers(first.Served().Resources()).Other || d.NotifySocket != ""}
	d.tasks.Go(func() {
		d.watcher.Watch(ctx, start, func(result inventory.Result) {
			d.scans.Set(&result)
			d.stale.Notify()
		})
	})
	d.tasks.Go(func() { d.kubelet.Run(ctx) })
	d.tasks.Go(func() { d.followConfig(ctx, first) })
	watched := d.specs
	if watched == nil && d.HookDir != "" { // a store with no spec still tells when that of a hook has gone
		watched = cdi.NewStore(cdi.Dir(d.HostRoot))
	}
	if watched != nil {
		d.tasks.Go(func() { watched.Watch(ctx, d.Log, d.stale.Notify) })
	}
}

func (d *daemon) startOutputs(ctx context.Context) {
	d.devicePlugin = deviceplugin.New(deviceplugin.Options{Kubelet: d.kubelet, Route: d.Route, UseCDI: d.UseCDI, Log: d.Log})
	d.frontEnds = []FrontEnd{d.devicePlugin}
	if d.DRA != nil {
		d.frontEnds = append(d.frontEnds, d.DRA(d.kubelet, d.node, cdi.Dir(d.HostRoot), d.Log))
	}
	for _, f := range d.frontEnds {
		d.tasks.Go(func() { f.Run(ctx, d.stale.Notify) })
	}
	d.tasks.Go(func() { keepLinksUp(ctx, &d.linksToRaise, d.Log) })
	d.tasks.Go(func() { d.store.keep(ctx, d.Log) })
	d.startReporters(ctx)
	if d.NotifySocket != "" {
		d.tasks.Go(func() { d.notifySystemd(ctx) })
	}
}
