// Package kubelet is the node's kubelet as seen through its folders: its
// sockets, ours, those of other instances, and its checkpoint.
package kubelet

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// DefaultRoot is the default of kubelet's --root-dir.
const DefaultRoot = "/var/lib/kubelet"

// Paths are the places where kubelet and its plugins meet.
type Paths struct {
	// Registry is the folder in which kubelet looks for sockets.
	Registry string
	// PluginDirs may hold kubelet.sock. Upstream kubelet keeps it at a fixed path
	// whatever its root, and some distributions move it along.
	PluginDirs []string
	// PodResources is the socket of the pod-resources API.
	PodResources string
}

// PathsOf returns the paths of a kubelet with this --root-dir, on the host under hostRoot.
func PathsOf(hostRoot, root string) Paths {
	return Paths{
		Registry:     filepath.Join(hostRoot, root, "plugins_registry"),
		PluginDirs:   slices.Compact([]string{filepath.Join(hostRoot, root, "device-plugins"), filepath.Join(hostRoot, DefaultRoot, "device-plugins")}),
		PodResources: filepath.Join(hostRoot, root, "pod-resources", "kubelet.sock"),
	}
}

// Socket returns the path of kubelet.sock in one of the PluginDirs.
func Socket(pluginDir string) string { return filepath.Join(pluginDir, "kubelet.sock") }

// Find returns the folder in which kubelet.sock answers.
func (p Paths) Find(ctx context.Context) (string, error) {
	for _, dir := range p.PluginDirs {
		if Knock(ctx, Socket(dir)) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("kubelet is away: no kubelet.sock answers in %s: is it running, and its folder mounted?",
		strings.Join(p.PluginDirs, " or "))
}

// socketDirs returns the folders in which plugins put their sockets.
func (p Paths) socketDirs() []string { return append([]string{p.Registry}, p.PluginDirs...) }

// A Kubelet follows kubelet's folders for one instance. It is safe for concurrent use.
type Kubelet struct {
	Paths
	log *slog.Logger
	// instance is our start on the boot clock, so that the newest instance sorts last even if the clock is set.
	instance string
	sockets  atomic.Int64
	view     wake.Latest[View]

	mu sync.Mutex
	// sighted names the other instances' sockets that had an event since the last survey.
	sighted []string

	// Surveys alone use these. listed holds the other instances' sockets at the last one.
	peers  map[peerID]*peer
	listed map[string]bool
}

// New looks at kubelet's folders, and removes the sockets that a killed instance left there.
func New(ctx context.Context, paths Paths, log *slog.Logger) *Kubelet {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every Linux has this clock
	k := &Kubelet{Paths: paths, log: log, instance: fmt.Sprintf("%016x", now.Nano()), peers: map[peerID]*peer{}}
	k.survey(ctx)
	return k
}

// View returns the result of the last survey, and a channel that is closed after the next.
func (k *Kubelet) View() (View, <-chan struct{}) { return k.view.Get() }
