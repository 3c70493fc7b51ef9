package deviceplugin

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

var (
	errRestart       = errors.New("a restart was asked for")
	errStreamEnded   = errors.New("kubelet closed the connection")
	errDropped       = errors.New("kubelet accepted the registration, but closed the connection before it asked for the slots")
	errSocketDeleted = errors.New("the socket was deleted")
	errPeerGone      = errors.New("another instance is gone, and kubelet may have been using it")
	errIgnored       = errors.New("kubelet runs, but has not connected to the plugin: " +
		"check that --kubelet-root-dir is the same as kubelet's --root-dir")
)

// An attempt is one try to register, on a socket of its own. It serves until it fails or is closed.
type attempt struct {
	// Endpoint is nil if the attempt failed before it had a socket.
	*kubelet.Endpoint
	route Route
	began time.Time
	// kubeletStart is the start time of the kubelet that was running when the attempt began.
	kubeletStart time.Time
	// streaming is notified when a stream opens, and failed holds the first failure.
	streaming wake.Signal
	failed    chan failure
	close     context.CancelFunc
}

// fail closes the attempt. Only the first failure is kept.
func (a *attempt) fail(cause cause, err error) {
	select {
	case a.failed <- failure{cause: cause, err: err}:
	default:
	}
	a.close()
}

// open starts an attempt on a new socket. It adds the goroutines of the attempt to tasks.
func (s *server) open(ctx context.Context, route Route, tasks *sync.WaitGroup) *attempt {
	view, _ := s.Kubelet.View()
	ctx, cancel := context.WithCancel(ctx)
	a := &attempt{
		route:        route,
		began:        time.Now(),
		kubeletStart: view.StartedAt,
		streaming:    wake.NewSignal(),
		failed:       make(chan failure, 1),
		close:        cancel,
	}
	dir, err := s.folderFor(ctx, route)
	if err != nil {
		a.fail(kubeletAway, err)
		return a
	}
	info := &registration.PluginInfo{
		Type:              registration.DevicePlugin,
		Name:              s.resource,
		SupportedVersions: []string{v1beta1.Version},
	}
	socket := filepath.Join(dir, s.Kubelet.FreshSocket(s.service))
	a.Endpoint, err = kubelet.NewEndpoint(socket, info)
	if err != nil {
		a.fail(cannotListen, err)
		return a
	}
	v1beta1.RegisterDevicePluginServer(a.Server, &service{server: s, attempt: a})
	tasks.Go(func() {
		if err := a.Run(ctx); err != nil {
			a.fail(cannotListen, err)
		}
	})
	if route == Legacy {
		tasks.Go(func() {
			rejection := s.register(ctx, a.Path)
			a.SetVerdict(rejection)
		})
	}
	return a
}

// folderFor returns the folder in which a route needs its socket.
func (s *server) folderFor(ctx context.Context, route Route) (string, error) {
	if route == Legacy {
		return s.Kubelet.Find(ctx)
	}
	return s.Kubelet.Registry, nil
}

// register calls Register on the kubelet.sock in the same folder as socket. Up to 1.24,
// kubelet agrees before it has tried to connect, so only a stream proves success.
func (s *server) register(ctx context.Context, socket string) error {
	conn, err := kubelet.GRPC(kubelet.Socket(filepath.Dir(socket)))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = v1beta1.NewRegistrationClient(conn).Register(ctx, &v1beta1.RegisterRequest{
		Version:      v1beta1.Version,
		Endpoint:     filepath.Base(socket),
		ResourceName: s.resource,
		Options:      s.options(),
	})
	return err
}
