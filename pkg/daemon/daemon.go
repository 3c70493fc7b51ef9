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
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/edit"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/latest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/linkup"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/saved"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Options mirror the command line. The zero value of each is the flag's default.
type Options struct {
	Config                config.Source
	HostRoot, KubeletRoot string
	Route                 plugin.Route
	UseCDI                bool
	// HTTPAddress, ProbeSocket and StateDir are off if empty.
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
	// DRA is the front end for that API. It may be nil.
	DRA FrontEnd
}

// A FrontEnd offers pools to Kubernetes through one API. It is safe for
// concurrent use, and no method but Run blocks.
type FrontEnd interface {
	API() config.API
	// Run serves until ctx ends. It calls changed when Refusal has a new answer.
	Run(ctx context.Context, changed func())
	// Refusal tells why this cluster cannot use the API at all, or returns "".
	Refusal() string
	// Offer replaces what is served.
	Offer(*pool.Snapshot)
	// Restart connects to Kubernetes again.
	Restart()
	// Lacks describes the parts of a snapshot that Kubernetes does not have from it.
	Lacks(*pool.Snapshot) []string
}

type daemon struct {
	Options
	tasks sync.WaitGroup

	// The inputs. Each rings stale after it has left a new value.
	stale, hungUp alarm.Alarm
	pings         chan struct{}
	configs       latest.Value[edit.Status]
	scans         latest.Value[*rdma.Result]
	labels        labelFeed
	watcher       *rdma.Watcher
	kubelet       *plugin.Kubelet

	// The outputs. specs and store are nil if they are off.
	specs        *cdi.Store
	store        *saved.Store
	devicePlugin *deviceplugin.FrontEnd
	frontEnds    []FrontEnd
	linksToRaise latest.Value[*pool.Snapshot]
	published    latest.Value[*status]
	journal      *journal.Journal

	// The loop alone uses these. host and held are the last answers without an
	// error, and memory replaces the snapshot's own in the next pass.
	snapshot *pool.Snapshot
	host     *rdma.Host
	held     map[string][]slot.Range
	memory   *pool.Memory
	prepared bool
}

// Run serves until ctx ends. It fails only at start: for a bad option, or if there is no usable config.
func Run(ctx context.Context, options Options) error {
	if err := options.complete(); err != nil {
		return err
	}
	d := &daemon{
		Options: options, stale: alarm.New(), hungUp: alarm.New(), pings: make(chan struct{}),
		watcher: rdma.NewWatcher(options.HostRoot, options.Log), journal: journal.New(options.Log),
	}
	state, err := saved.Read(d.HostRoot, d.StateDir)
	if err != nil {
		d.Log.Warn("cannot read the saved state, so starting without it", "cause", err)
	}
	d.memory = &state.Memory
	first, _ := edit.Restore(state).Reread(d.Config, config.Source.ReadNow)
	d.journal.Set(report.ConfigEntries(first)...)
	if first.InForce.Config == nil {
		return errors.New("the config cannot be used: " + first.Refusals[0])
	}
	d.configs.Set(first)

	d.kubelet = plugin.NewKubelet(ctx, d.HostRoot, d.KubeletRoot, d.Route, d.Log)
	if d.UseCDI || d.DRA != nil { // DRA can give devices only through CDI
		d.specs = cdi.NewStore(d.HostRoot)
		defer d.specs.Close()
	}
	if d.StateDir != "" {
		d.store = saved.NewStore(d.HostRoot, d.StateDir)
		defer d.store.Close()
	}
	d.startInputs(ctx, first, state.Keys)
	d.startOutputs(ctx)
	d.loop(ctx)
	d.tasks.Wait()
	return nil
}

func (o *Options) complete() error {
	if o.Config.Path == "" {
		o.Config = config.Source{Path: config.DefaultPath, Optional: true}
	}
	o.HostRoot = cmp.Or(o.HostRoot, "/")
	o.KubeletRoot = cmp.Or(o.KubeletRoot, plugin.DefaultKubeletRoot)
	o.Route = cmp.Or(o.Route, plugin.Auto)
	o.Log = cmp.Or(o.Log, slog.Default())
	if !slices.Contains([]plugin.Route{plugin.Auto, plugin.Watcher, plugin.Legacy}, o.Route) {
		return fmt.Errorf("the route is %q: use auto, watcher or legacy", o.Route)
	}
	if o.ReportToNode && o.NodeName == "" {
		return errors.New("--report-to-node needs the node's name: set --node-name or NODE_NAME")
	}
	return nil
}

func (d *daemon) startInputs(ctx context.Context, first edit.Status, keys map[string]string) {
	// A first list without a slow device would replace a running instance's, or fail pods after a reboot.
	patient := d.hasPeer(first.InForce.Config) || d.NotifySocket != ""
	d.tasks.Go(func() {
		d.watcher.Watch(ctx, rdma.Start{Keys: keys, Patient: patient}, func(result rdma.Result) {
			d.scans.Set(&result)
			d.stale.Ring()
		})
	})
	d.tasks.Go(func() { d.followConfig(ctx, first) })
	if d.specs != nil {
		d.tasks.Go(func() { d.specs.Watch(ctx, d.Log, d.stale.Ring) })
	}
}

func (d *daemon) startOutputs(ctx context.Context) {
	d.devicePlugin = deviceplugin.New(d.kubelet, d.UseCDI)
	d.frontEnds = []FrontEnd{d.devicePlugin}
	if d.DRA != nil {
		d.frontEnds = append(d.frontEnds, d.DRA)
	}
	for _, f := range d.frontEnds {
		d.tasks.Go(func() { f.Run(ctx, d.stale.Ring) })
	}
	d.tasks.Go(func() { linkup.Run(ctx, &d.linksToRaise, d.Log) })
	d.startReporters(ctx)
	if d.NotifySocket != "" {
		d.tasks.Go(func() { d.notifySystemd(ctx) })
	}
}
