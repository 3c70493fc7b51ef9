package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// drainTime is how long a stop waits for the calls that are under way.
	// It is short, since a kubelet that has stopped reading would never let them finish.
	drainTime = 200 * time.Millisecond
	// maxRequestBytes has room for a GetPreferredAllocation that names every slot of the longest list twice.
	maxRequestBytes = 8 << 20
	// windowBytes is the size of gRPC's flow-control window.
	// Unless the size is fixed, gRPC sends a ping at each call to measure the link.
	windowBytes = 1 << 20
)

// An Endpoint is one socket on which kubelet calls the plugin. Add the services to Server, and then call Run.
type Endpoint struct {
	Server *grpc.Server
	Path   string
	// Changed is notified when Accepted or Connected may have a new answer.
	Changed wake.Signal
	// Closing is closed when streams should end.
	Closing chan struct{}

	listener *trackingListener
	verdict  wake.Latest[verdict]
}

// A verdict is kubelet's answer to a registration. It is zero until there is one.
type verdict struct {
	accepted  bool
	rejection error
}

// NewEndpoint makes a socket. When kubelet's plugin watcher asks what the socket offers, it gets info.
//
// Leave info.Endpoint empty: kubelet then uses the path at which it saw the socket, wherever the plugin has mounted it.
func NewEndpoint(path string, info *registration.PluginInfo) (*Endpoint, error) {
	l, err := Listen(path)
	if err != nil {
		return nil, fmt.Errorf("cannot make a socket: %w: check that the folder is mounted writable, and has free space", err)
	}
	changed := wake.NewSignal()
	e := &Endpoint{
		Server:   newServer(),
		Path:     path,
		Changed:  changed,
		Closing:  make(chan struct{}),
		listener: trackConnections(l, changed),
	}
	registration.RegisterRegistrationServer(e.Server, registrar{endpoint: e, info: info})
	return e, nil
}

func newServer() *grpc.Server {
	return grpc.NewServer(
		grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
		// One worker serves the stream. The other serves all short calls, and so its stack has to grow only once.
		grpc.NumStreamWorkers(2),
	)
}

// Run serves until ctx ends, or until the socket fails. It then removes the socket.
func (e *Endpoint) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var server sync.WaitGroup
	var failure error
	server.Go(func() {
		defer cancel()
		err := e.Server.Serve(e.listener)
		if ctx.Err() == nil { // an error that follows from the stop is no failure
			failure = err
		}
	})
	<-ctx.Done()
	e.shutDown()
	server.Wait()
	return failure
}

// shutDown removes the socket, ends the streams, and waits a moment for the calls that are under way.
func (e *Endpoint) shutDown() {
	// The socket goes first, so that other instances see this one stop before kubelet reacts.
	_ = os.Remove(e.Path)
	close(e.Closing)
	// Without a deadline, gRPC would wait two minutes for a client that has connected and sends nothing.
	deadline := time.AfterFunc(drainTime, e.listener.closeConnections)
	defer deadline.Stop()
	e.Server.GracefulStop()
}

// Exists reports whether the socket's file is still there.
func (e *Endpoint) Exists() bool { return exists(e.Path) }

// SetVerdict records kubelet's answer to a registration, which is nil if it has accepted.
func (e *Endpoint) SetVerdict(rejection error) {
	if rejection != nil {
		rejection = fmt.Errorf("kubelet did not accept the registration: %w", rejection)
	}
	e.verdict.Set(verdict{accepted: rejection == nil, rejection: rejection})
	e.Changed.Notify()
}

// Accepted returns kubelet's last answer. Both results are zero until there is one.
func (e *Endpoint) Accepted() (bool, error) {
	v, _ := e.verdict.Get()
	return v.accepted, v.rejection
}

// Connected reports whether a client is connected, and has sent something. So a [Knock] does not count.
func (e *Endpoint) Connected() bool { return e.listener.hasClient() }

// A registrar answers kubelet's plugin watcher.
type registrar struct {
	registration.UnimplementedRegistrationServer
	endpoint *Endpoint
	info     *registration.PluginInfo
}

func (r registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return r.info, nil
}

func (r registrar) NotifyRegistrationStatus(
	_ context.Context, status *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	var rejection error
	if !status.GetPluginRegistered() {
		rejection = errors.New(status.GetError())
	}
	r.endpoint.SetVerdict(rejection)
	return &registration.RegistrationStatusResponse{}, nil
}
