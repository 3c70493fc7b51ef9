// Package daemon joins the other packages in one loop, which is the only writer
// of the snapshot:
//
//	config file ─┐
//	node labels ─┤                                      ┌─> CDI folder  written first
//	host scans ──┼─> one loop ─> pool.Build ─> snapshot ┼─> front ends  device plugin; DRA
//	holders ─────┤                                      ├─> reporters   log, metrics, conditions, Events, explain
//	the hook ────┤                                      └─> saved state
//	saved state ─┘
//
// The loop never waits for hardware, the API server or a client. It reads and writes small files itself.
// Each slower input has a goroutine that leaves its newest value for the loop, and
// each slower output has one that takes the loop's newest value.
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
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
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
	// HookDir is a folder of the host, or empty. HookProgram is the program that is copied there.
	HookDir, HookProgram string
	// HTTPAddress and ProbeSocket are off if empty. For StateDir, see [Store].
	HTTPAddress, ProbeSocket string
	StateDir                 string
	NodeName, Kubeconfig     string
	ReportToNode             bool
	Version                  string
	// Log must not block, since the loop writes to it.
	Log *slog.Logger
	// SIGHUPs has a value for each request to reread the config, accept
	// the node as it is, and register again.
	SIGHUPs <-chan os.Signal
	// NotifySocket, if set, is where systemd waits to hear that the pools' sockets listen.
	NotifySocket string
	// BootTime is when the host booted, or zero.
	BootTime time.Time
	// DRA is nil in a binary without that API.
	DRA NewFrontEnd
}

// NewFrontEnd makes a front end from the parts that it shares with the daemon.
type NewFrontEnd func(k *kubelet.Kubelet, api *node.Client, folder *cdi.Folder, log *slog.Logger) FrontEnd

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
	// Unserved returns a problem for each part of a snapshot that Kubernetes does not have from this front end.
	Unserved(*pool.Snapshot) []pool.Problem
}

type daemon struct {
	Options
	tasks   sync.WaitGroup
	kubelet *kubelet.Kubelet
	node    *node.Client
	holders *holders.Finder
	judge   Judge

	// stale and sighups wake the loop for a refresh. pings only shows that the loop answers.
	stale, sighups wake.Signal
	pings          chan struct{}

	// The inputs. Each notifies stale after it has left a new value. configs and scans are nil until their first.
	configs      wake.Latest[*config.Status]
	scans        wake.Latest[*inventory.Result]
	labels       feed[map[string]string]
	podAddresses feed[*pool.PodAddresses]
	hookResults  feed[grant.HookResults]
	watcher      *inventory.Watcher
	installer    *cdi.Installer

	// The outputs.
	folder       *cdi.Folder
	saver        *saver
	devicePlugin *deviceplugin.FrontEnd
	frontEnds    []FrontEnd
	linksToRaise wake.Latest[*pool.Snapshot]
	published    wake.Latest[*status]
	// explainSocket is the path at which to listen, or empty.
	explainSocket wake.Latest[string]
	journal       *journal.Journal
}

// Run serves until ctx ends. It fails only at start, if faults have left the config with no pool and no
// earlier config is known. Even then it goes on if something can probe it, or if kubelet waits for it.
func Run(ctx context.Context, o Options) error {
	d := newDaemon(o)
	defer d.node.Close()

	file := o.Config.Read()
	store := NewStore(o.HostRoot, o.KubeletRoot, o.StateDir)
	saved, savedIn, err := store.load(file)
	if err != nil {
		o.Log.Warn("cannot read the saved state, so starting without it", "cause", err)
	}
	first := d.judge.AfterRead(saved.InForce(), file)
	d.journal.Set(report.ConfigEntries(first)...)
	isWatched := o.HTTPAddress != "" || o.ProbeSocket != "" || o.NotifySocket != ""
	if !first.InForce.Usable() && !isWatched {
		return errors.New("no pool of the config can be served, and no good config is known: stopping, so that a rollout does not go on")
	}

	// From here on the daemon may change the host.
	d.saver = newSaver(store, savedIn)
	defer d.saver.close()
	d.folder = cdi.NewFolder(o.HostRoot, o.cdiDuties())
	defer d.folder.Close()
	d.kubelet = kubelet.New(ctx, kubelet.PathsOf(o.HostRoot, o.KubeletRoot), o.Log)

	d.startInputs(ctx, first, saved.Keys)
	d.startOutputs(ctx)
	d.loop(ctx, loopState{memory: saved.Memory, holders: knownHolders{readmitted: saved.Readmitted, kubeletStart: saved.KubeletStart}})
	d.tasks.Wait()
	return nil
}

// newDaemon makes the parts that do nothing until they are used.
func newDaemon(o Options) *daemon {
	d := &daemon{
		Options:   o,
		node:      &node.Client{Name: o.NodeName, Kubeconfig: o.Kubeconfig},
		stale:     wake.NewSignal(),
		sighups:   wake.NewSignal(),
		pings:     make(chan struct{}),
		watcher:   inventory.NewWatcher(o.HostRoot, o.Log),
		installer: cdi.NewInstaller(o.HostRoot, o.HookDir, o.HookProgram),
		journal:   journal.New(o.Log),
	}
	d.holders = holders.NewFinder(o.HostRoot, kubelet.PathsOf(o.HostRoot, o.KubeletRoot), d.node.UsersOf, o.Log)
	d.judge = Judge{
		Unsupported: Unsupported{Hook: o.HookDir == "", DRA: o.DRA == nil},
		Holders:     d.holders,
		Host:        d.hostForJudge(),
	}
	return d
}

// hostForJudge returns a function that gives the newest scan. The judge must not scan
// each time that it is asked, since each scan would leave a blocked read on a stuck adapter.
func (d *daemon) hostForJudge() func() rdma.Host {
	atStart := sync.OnceValue(func() rdma.Host {
		host, _ := inventory.Scan(d.HostRoot, nil) // a host that cannot be read shows no pod
		return host
	})
	return func() rdma.Host {
		if scan, _ := d.scans.Get(); scan != nil && scan.Err == nil {
			return scan.Host
		}
		return atStart()
	}
}

// startInputs takes the keys of the last scan before this start.
func (d *daemon) startInputs(ctx context.Context, first config.Status, keys map[string]string) {
	// The first scan waits longer for a slow device if a list without that device would do harm:
	// if it would replace the list of a running instance, or would make kubelet fail pods after a reboot.
	hasPeer := d.peers(first.Served().Resources()).Other
	start := inventory.Start{Keys: keys, Patient: hasPeer || d.NotifySocket != ""}
	d.tasks.Go(func() {
		d.watcher.Watch(ctx, start, func(result inventory.Result) {
			d.scans.Set(&result)
			d.stale.Notify()
		})
	})
	d.tasks.Go(func() { d.kubelet.Run(ctx) })
	d.tasks.Go(func() { d.followConfig(ctx, first) })
	d.tasks.Go(func() { d.folder.Watch(ctx, d.Log, d.stale.Notify) })
	if d.HookDir != "" {
		d.tasks.Go(func() { d.installer.Run(ctx, d.stale.Notify) })
	}
}

func (d *daemon) startOutputs(ctx context.Context) {
	d.devicePlugin = deviceplugin.New(deviceplugin.Options{
		Kubelet: d.kubelet, Holders: d.holders, Route: d.Route, UseCDI: d.UseCDI, Log: d.Log,
	})
	d.frontEnds = []FrontEnd{d.devicePlugin}
	if d.DRA != nil {
		d.frontEnds = append(d.frontEnds, d.DRA(d.kubelet, d.node, d.folder, d.Log))
	}
	for _, f := range d.frontEnds {
		d.tasks.Go(func() { f.Run(ctx, d.stale.Notify) })
	}
	d.tasks.Go(func() { keepLinksUp(ctx, &d.linksToRaise, d.Log) })
	d.tasks.Go(func() { d.saver.keep(ctx, d.Log) })
	d.tasks.Go(func() { d.serveExplain(ctx) })
	d.startReporters(ctx)
	if d.NotifySocket != "" {
		d.tasks.Go(func() { d.notifySystemd(ctx) })
	}
}
