// Package simnode runs the daemon inside a test, on a simulated host and beside
// stand-ins for kubelet and the API server.
package simnode

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/dra"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A Node is what the instances of the daemon share.
type Node struct {
	*fakehost.Host
	T       testing.TB
	Kubelet *fakekubelet.Kubelet
	API     *apiserver.Server

	daemons int
}

// A Daemon is one instance. Change its Options before Start.
type Daemon struct {
	*Node
	Options daemon.Options
	Log     rig.Log
	// ConfigFile is a host path.
	ConfigFile string

	hangups chan os.Signal
	stop    func()
}

// New returns the first instance on a node with that many InfiniBand adapters. Its
// kubelet is running, and takes only Register until [Node.WatchRegistry].
func New(tb testing.TB, adapters int) *Daemon {
	tb.Helper()
	n := &Node{Host: fakehost.New(tb.TempDir()), T: tb, API: apiserver.Start(tb, nil)}
	n.Add(fakehost.GPUNode(adapters)...)
	n.Kubelet = &fakekubelet.Kubelet{HostRoot: n.Root}
	n.Kubelet.Start()
	tb.Cleanup(n.Kubelet.Stop)
	return n.NewDaemon()
}

// WatchRegistry makes kubelet find sockets in plugins_registry, as 1.37 does.
func (n *Node) WatchRegistry() {
	n.Kubelet.Stop()
	n.Kubelet.Tick, n.Kubelet.KeyedByPath = 20*time.Millisecond, true
	n.Kubelet.Start()
}

// NewDaemon returns another instance, with a config folder of its own.
func (n *Node) NewDaemon() *Daemon {
	n.daemons++
	d := &Daemon{Node: n, ConfigFile: fmt.Sprintf("/config%d/config.json", n.daemons), hangups: make(chan os.Signal), stop: func() {}}
	n.Mkdir(path.Dir(d.ConfigFile))
	d.Options = daemon.Options{
		Config: daemon.Source{Path: n.Path(d.ConfigFile)}, HostRoot: n.Root, KubeletRoot: kubelet.DefaultRoot, Route: deviceplugin.Auto,
		ProbeSocket: n.Path(fmt.Sprint("p", n.daemons)), NodeName: apiserver.NodeName, Kubeconfig: n.API.Kubeconfig,
		SIGHUPs: d.hangups, Version: "test", Log: slog.New(slog.NewTextHandler(&d.Log, nil)),
	}
	n.T.Cleanup(func() {
		if d.Stop(); n.T.Failed() {
			n.T.Log(&d.Log)
		}
	})
	return d
}

// WithDRA makes the instance one of the second binary.
func (d *Daemon) WithDRA() *Daemon {
	d.Options.DRA = func(k *kubelet.Kubelet, api *node.Client, folder *cdi.Folder, log *slog.Logger) daemon.FrontEnd {
		return dra.New(k, api, folder, log)
	}
	return d
}

// LogAll turns the debug lines on.
func (d *Daemon) LogAll() {
	d.Options.Log = slog.New(slog.NewTextHandler(&d.Log, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// Pools returns a config with no periodic rescan, which would hide an event that was not noticed.
func Pools(entries ...string) string {
	return `{"periodicUpdateInterval": 0, "configList": [` + strings.Join(entries, ",\n") + `]}`
}

// Entry returns a pool of every InfiniBand adapter, with more keys.
func Entry(name string, slots int, more string) string {
	return fmt.Sprintf(`{"resourceName": %q, "rdmaHcaMax": %d, "selectors": {"linkTypes": "ib"}, %s}`, name, slots, more)
}

// Configure replaces the config file.
func (d *Daemon) Configure(entries ...string) { d.Write(d.ConfigFile, Pools(entries...)) }

// Start runs the instance until Stop, or the end of the test.
func (d *Daemon) Start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	options := d.Options
	running.Go(func() {
		if err := daemon.Run(ctx, options); err != nil {
			d.T.Error(err)
		}
	})
	d.stop = func() { cancel(); running.Wait() }
}

// Stop returns once every part of the instance has ended.
func (d *Daemon) Stop() { d.stop() }

// HangUp does what SIGHUP does. It returns once the instance has taken the signal.
func (d *Daemon) HangUp() { d.hangups <- syscall.SIGHUP }
