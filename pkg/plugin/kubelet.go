package plugin

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/latest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
)

// DefaultKubeletRoot is the default of kubelet's --root-dir.
const DefaultKubeletRoot = "/var/lib/kubelet"

// A Route is a way to register.
type Route string

// The routes.
const (
	// Auto is Watcher where that works, and Legacy where it does not or is slower.
	Auto Route = "auto"
	// Watcher puts a socket in plugins_registry, for kubelet to find.
	Watcher Route = "watcher"
	// Legacy calls Register on kubelet.sock.
	Legacy Route = "legacy"
)

// A Kubelet is the node's kubelet, as seen through its folders. All servers of
// a process share one.
type Kubelet struct {
	route    Route
	log      *slog.Logger
	registry string
	// pluginDirs may hold kubelet.sock. Upstream kubelet keeps it at a fixed path
	// whatever its root, and some distributions move it along.
	pluginDirs []string

	instance string
	attempts atomic.Int64
	view     latest.Value[view]

	mu sync.Mutex
	// sighted names the other instances' sockets that had an event since the last survey.
	sighted []string

	// Surveys alone use these. listed holds the other instances' sockets at the last one.
	peers  map[peerID]*peer
	listed map[string]bool
}

// NewKubelet looks at kubelet's folders on the host under hostRoot, and removes
// the sockets that a killed predecessor left there. The zero values of the last
// three arguments mean [DefaultKubeletRoot], [Auto] and the default logger.
func NewKubelet(ctx context.Context, hostRoot, kubeletRoot string, route Route, log *slog.Logger) *Kubelet {
	kubeletRoot = cmp.Or(kubeletRoot, DefaultKubeletRoot)
	k := &Kubelet{
		route: cmp.Or(route, Auto), log: cmp.Or(log, slog.Default()),
		registry: filepath.Join(hostRoot, kubeletRoot, "plugins_registry"),
		pluginDirs: slices.Compact([]string{
			filepath.Join(hostRoot, kubeletRoot, "device-plugins"),
			filepath.Join(hostRoot, DefaultKubeletRoot, "device-plugins"),
		}),
		instance: fmt.Sprintf("%06x", rand.N(1<<24)),
		peers:    map[peerID]*peer{},
	}
	k.survey(ctx)
	return k
}

// freshSocket returns a name that no attempt has had: kubelet backs off per
// path, and takes a replaced socket for a deregistration.
func (k *Kubelet) freshSocket(resource string) string {
	return fmt.Sprintf("rdma-%s-%s-%s.sock", resourceHash(resource), k.instance, strconv.FormatInt(k.attempts.Add(1), 36))
}

// socketDirs returns the folders in which plugins put their sockets.
func (k *Kubelet) socketDirs() []string { return append([]string{k.registry}, k.pluginDirs...) }

func kubeletSocket(pluginDir string) string { return filepath.Join(pluginDir, "kubelet.sock") }

// find returns the folder in which kubelet.sock answers.
func (k *Kubelet) find(ctx context.Context) (string, error) {
	for _, dir := range k.pluginDirs {
		if unixsocket.Knock(ctx, kubeletSocket(dir)) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("kubelet is away: no kubelet.sock answers in %s: is it running, and its folder mounted?",
		strings.Join(k.pluginDirs, " or "))
}

func (k *Kubelet) situation(ctx context.Context, resource string) situation {
	now := situation{route: k.route, peerServes: k.PeerServes(resource)}
	if k.route == Auto {
		_, err := os.Stat(k.registry)
		now.registryExists = err == nil
		_, err = k.find(ctx)
		now.kubeletAnswers = err == nil
	}
	return now
}

// PeerServes reports whether another instance of this plugin serves a resource.
func (k *Kubelet) PeerServes(resource string) bool {
	v, _ := k.view.Get()
	return v.shared[resourceHash(resource)]
}

// register asks the kubelet beside the socket to connect to it. Up to 1.24
// kubelet agrees before it has tried, so only a stream proves success.
func register(ctx context.Context, socket, resource string, options *v1beta1.DevicePluginOptions) error {
	conn, err := unixsocket.GRPC(kubeletSocket(filepath.Dir(socket)))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = v1beta1.NewRegistrationClient(conn).Register(ctx, &v1beta1.RegisterRequest{
		Version: v1beta1.Version, Endpoint: filepath.Base(socket), ResourceName: resource, Options: options,
	})
	if err != nil {
		return fmt.Errorf("kubelet did not accept the registration: %w", err)
	}
	return nil
}
