// Package kubelet stands in for kubelet's device manager, on real sockets.
//
// It keeps the habits of Kubernetes 1.25 to 1.36 that hurt plugins: it never
// redials, deletes sockets as it starts, leaves a replaced stream open, and
// drops a resource's newest client when any of its streams or watched sockets ends. With
// KeyedByPath it is like 1.37 instead, where the clients of one resource coexist.
package kubelet

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

// A Kubelet is stopped until Start is called. Its fields are read at Start.
type Kubelet struct {
	// HostRoot is the prefix of its folders.
	HostRoot string
	// RootDir is its --root-dir, if not the default.
	RootDir string
	// Tick is how often it looks into plugins_registry. With 0 it never does.
	Tick time.Duration
	// KeyedByPath makes the end of one stream harmless to the others.
	KeyedByPath bool
	// ConnectDelay comes before each connection to a plugin.
	ConnectDelay time.Duration
	// DropBeforeStream makes it accept the next plugin, and close the connection at once.
	DropBeforeStream atomic.Bool

	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu        sync.Mutex
	changed   chan struct{}
	resources map[string]*resource
	refusals  int
	stalled   bool
	pods      []*podresources.PodResources
	// drivers are the sockets of DRA drivers, in the order of their registration.
	drivers []string
	grants  []checkpointEntry
}

// PluginDir returns the folder of kubelet.sock.
func (k *Kubelet) PluginDir() string { return filepath.Join(k.HostRoot, v1beta1.DevicePluginPath) }

// Registry returns the folder that the plugin watcher looks into.
func (k *Kubelet) Registry() string { return k.inRoot("plugins_registry") }

func (k *Kubelet) inRoot(name string) string {
	if k.RootDir == "" {
		return filepath.Join(k.HostRoot, "/var/lib/kubelet", name)
	}
	return filepath.Join(k.HostRoot, k.RootDir, name)
}

// Start opens kubelet's sockets. It panics if it cannot.
func (k *Kubelet) Start() {
	ctx, stop := context.WithCancel(context.Background())
	k.stop = stop
	entries, _ := os.ReadDir(k.PluginDir())
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket {
			_ = os.Remove(filepath.Join(k.PluginDir(), entry.Name()))
		}
	}
	if k.Tick > 0 {
		must(os.MkdirAll(k.Registry(), 0o755))
		tick := k.Tick
		k.tasks.Go(func() { k.watchRegistry(ctx, tick) })
	}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	v1beta1.RegisterRegistrationServer(server, &registrar{kubelet: k, running: ctx})
	podresources.RegisterPodResourcesListerServer(server, &lister{kubelet: k})
	for _, dir := range []string{k.inRoot("pod-resources"), k.PluginDir()} {
		l := listen(dir)
		k.tasks.Go(func() { _ = server.Serve(l) })
	}
	k.tasks.Go(func() {
		<-ctx.Done()
		server.Stop()
	})
}

func listen(dir string) net.Listener {
	must(os.MkdirAll(dir, 0o755))
	_ = os.Remove(filepath.Join(dir, "kubelet.sock"))
	l, err := kubelet.Listen(filepath.Join(dir, "kubelet.sock"))
	must(err)
	return l
}

// Stop ends every stream, and leaves a dead kubelet.sock behind.
func (k *Kubelet) Stop() {
	if k.stop != nil {
		k.stop()
		k.tasks.Wait()
	}
}

// Restart stops and starts.
func (k *Kubelet) Restart() {
	k.Stop()
	k.Start()
}

// Refuse makes the next n registrations fail.
func (k *Kubelet) Refuse(n int) { k.update(func() { k.refusals = n }) }

// Stall stops or resumes the reading of streams.
func (k *Kubelet) Stall(stalled bool) { k.update(func() { k.stalled = stalled }) }

// Await waits until the condition holds, trying it at each change of state and now and then.
func (k *Kubelet) Await(limit time.Duration, condition func() bool) error {
	for deadline := time.After(limit); ; {
		changed := k.changes()
		if condition() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			return errors.New("timed out")
		}
	}
}

func (k *Kubelet) changes() <-chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.changed == nil {
		k.changed = make(chan struct{})
	}
	return k.changed
}

func (k *Kubelet) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	if k.changed != nil {
		close(k.changed)
		k.changed = nil
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
