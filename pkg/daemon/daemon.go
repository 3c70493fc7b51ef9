// Package daemon joins the other packages in one loop, which is the only writer
// of state:
//
//	config file ─┐                                  ┌─> cdi      spec files, first
//	node labels ─┼─> scan ─> pool.Build ─> snapshot ┼─> plugin   a server per pool
//	host events ─┘                                  └─> metrics  read at scrape
//
// Events carry no data. Each causes a fresh scan and a fresh snapshot.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Options mirror the command line.
type Options struct {
	Config                config.Source
	HostRoot, KubeletRoot string
	Route                 plugin.Route
	UseCDI                bool
	// HTTPAddress and ProbeSocket are off if empty.
	HTTPAddress, ProbeSocket string
	NodeName, Kubeconfig     string
	Version                  string
	Log                      *slog.Logger
	// Hangups has a value for each request to reread the config and restart the servers.
	Hangups <-chan os.Signal
}

type daemon struct {
	Options
	tasks                sync.WaitGroup
	stale, configTouched alarm.Alarm
	pings                chan struct{}

	config  configFile
	labels  labelFeed
	host    *rdma.Watcher
	kubelet *plugin.Kubelet
	specs   *cdi.Store
	servers map[string]server
	raised  map[link]bool
	journal journal

	// scanned and held are the last results that came without an error.
	scanned *rdma.Host
	held    map[string][]slot.Range

	snapshot  *pool.Snapshot
	published atomic.Pointer[metrics.State]
}

// Run serves until ctx ends. It fails only if there is no usable config at start.
func Run(ctx context.Context, options Options) error {
	d := &daemon{
		Options: options, stale: alarm.New(), configTouched: alarm.New(), pings: make(chan struct{}),
		config:  configFile{source: options.Config, log: options.Log},
		labels:  labelFeed{client: node.Client{Name: options.NodeName, Kubeconfig: options.Kubeconfig}},
		host:    rdma.NewWatcher(options.HostRoot, options.Log),
		servers: map[string]server{},
		journal: journal{log: options.Log},
	}
	if err := d.config.load(); err != nil {
		return err
	}
	d.kubelet = plugin.NewKubelet(ctx, d.HostRoot, d.KubeletRoot, d.Route, d.Log)
	if d.UseCDI {
		d.specs = cdi.NewStore(d.HostRoot)
	}
	d.refresh(ctx)
	d.startTasks(ctx)
	d.loop(ctx)
	d.labels.stop()
	d.tasks.Wait()
	return nil
}

func (d *daemon) loop(ctx context.Context) {
	for due := d.nextRefresh(); ; {
		select {
		case <-ctx.Done():
			return
		case <-d.pings:
			continue
		case <-d.configTouched:
			if !d.config.reload() {
				continue
			}
			d.refresh(ctx)
		case <-d.Hangups:
			d.config.reload()
			d.refresh(ctx)
			for _, s := range d.servers {
				s.Restart()
			}
		case <-d.stale:
			d.refresh(ctx)
		case <-due:
			d.refresh(ctx)
		}
		due = d.nextRefresh()
	}
}

// refresh scans, builds a snapshot, and hands it on.
func (d *daemon) refresh(ctx context.Context) {
	in := pool.Input{Config: d.config.current, Labels: d.labels.follow(ctx, d.config.current.UsesLabels(), d.Log, d.stale.Ring)}
	began := time.Now()
	host, scanErr := rdma.Scan(d.HostRoot)
	scanTime := time.Since(began)
	d.Log.Debug("scanned", "devices", len(host.Devices), "took", scanTime)
	if scanErr == nil {
		d.scanned = &host
	} else {
		d.journal.fault("scan", "cannot scan the host, so any devices stay as they were last seen", scanErr)
	}
	if d.scanned != nil {
		in.Host = *d.scanned
	}
	in.Held = d.heldSlots()

	prev := d.snapshot
	d.snapshot = pool.Build(prev, in, time.Now())
	d.journal.pools(prev, d.snapshot)
	servers := d.offer(ctx, d.writeSpecs())
	d.published.Store(&metrics.State{
		Snapshot: d.snapshot, Servers: servers, ScanTime: scanTime, ScanOK: scanErr == nil, ConfigOK: d.config.clean,
	})
	d.host.Follow(in.Host, d.snapshot.Pooled())
	d.raiseLinks()
	d.journal.turnPage()
}

// nextRefresh fires when the snapshot expires, or the periodic rescan is due.
func (d *daemon) nextRefresh() <-chan time.Time {
	wait := d.config.current.RescanInterval
	if left := time.Until(d.snapshot.Expires); !d.snapshot.Expires.IsZero() && (wait == 0 || left < wait) {
		return time.After(left)
	} else if wait == 0 {
		return nil
	}
	return time.After(wait)
}

func (d *daemon) startTasks(ctx context.Context) {
	d.tasks.Go(func() { d.kubelet.Run(ctx) })
	d.tasks.Go(func() { d.host.Run(ctx, d.stale.Ring) })
	d.tasks.Go(func() { d.Config.Watch(ctx, d.Log, d.configTouched.Ring) })
	if d.specs != nil {
		d.tasks.Go(func() { d.specs.Watch(ctx, d.Log, d.stale.Ring) })
	}
	endpoints := &metrics.Endpoints{
		Version: d.Version, State: d.published.Load, Ping: d.ping, Log: d.Log,
		PodResources: filepath.Join(d.HostRoot, d.KubeletRoot, "pod-resources", "kubelet.sock"),
	}
	for network, address := range map[string]string{"tcp": d.HTTPAddress, "unix": d.ProbeSocket} {
		if address != "" {
			d.tasks.Go(func() { endpoints.Serve(ctx, network, address) })
		}
	}
}

func (d *daemon) ping(ctx context.Context) error {
	select {
	case d.pings <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
