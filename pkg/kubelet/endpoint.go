package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// drainTime lets a call that is under way finish, but not a kubelet that has stopped reading.
	drainTime = 200 * time.Millisecond
	// maxRequestBytes holds a GetPreferredAllocation that names every slot of the longest list twice.
	maxRequestBytes = 8 << 20
	// A fixed window saves the ping with which gRPC measures the link at each call.
	window = 1 << 20
)

// An Endpoint is one socket on which kubelet calls us. Add the services to Server, and then call Run.
type Endpoint struct {
	Server *grpc.Server
	Path   string
	// Changed is notified when Accepted or Connected may have a new answer.
	Changed wake.Signal
	// Closing is closed when streams should end.
	Closing chan struct{}

	listener *net.UnixListener
	verdict  wake.Latest[verdict]

	mu sync.Mutex
	// connections tells whether each has sent anything. A knock has not.
	connections map[net.Conn]bool
}

// A verdict is kubelet's answer to a registration. It is zero until there is one.
type verdict struct {
	accepted  bool
	rejection error
}

// NewEndpoint makes a socket, which tells kubelet's plugin watcher the info.
//
// Leave info.Endpoint empty: kubelet then uses the path at which it saw the socket, wherever we have mounted it.
func NewEndpoint(path string, info *registration.PluginInfo) (*Endpoint, error) {
	l, err := Listen(path)
	if err != nil {
		return nil, fmt.Errorf("cannot make a socket, so is the folder mounted writable, with room? %w", err)
	}
	e := &Endpoint{Path: path, Changed: wake.NewSignal(), Closing: make(chan struct{}), listener: l, connections: map[net.Conn]bool{}}
	e.Server = grpc.NewServer(grpc.WaitForHandlers(true), grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.NumStreamWorkers(2)) // one for the stream, and one whose stack stays grown for other calls
	registration.RegisterRegistrationServer(e.Server, registrar{endpoint: e, info: info})
	return e, nil
}

// Run serves until ctx ends, or until the socket fails. It then removes the socket.
func (e *Endpoint) Run(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	var server sync.WaitGroup
	server.Go(func() {
		defer cancel()
		if failure := e.Server.Serve(listener{e.listener, e}); ctx.Err() == nil {
			err = failure
		}
	})
	<-ctx.Done()
	_ = os.Remove(e.Path) // first, so that other instances see us go before kubelet reacts
	close(e.Closing)
	// gRPC would wait two minutes for a client that has connected and says nothing.
	defer time.AfterFunc(drainTime, e.cutConnections).Stop()
	e.Server.GracefulStop()
	server.Wait()
	return err
}

// Exists reports whether the socket's file is still there.
func (e *Endpoint) Exists() bool {
	_, err := os.Lstat(e.Path)
	return err == nil
}

// SetVerdict records kubelet's answer to a registration, which is nil if it has accepted.
func (e *Endpoint) SetVerdict(rejection error) {
	if rejection != nil {
		rejection = fmt.Errorf("kubelet did not accept the registration: %w", rejection)
	}
	e.verdict.Set(verdict{rejection == nil, rejection})
	e.Changed.Notify()
}

// Accepted returns kubelet's last answer. Both results are zero until there is one.
func (e *Endpoint) Accepted() (bool, error) {
	v, _ := e.verdict.Get()
	return v.accepted, v.rejection
}

// Connected reports whether a client is connected.
func (e *Endpoint) Connected() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(e.connections)), true)
}

func (e *Endpoint) cutConnections() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for conn := range e.connections {
		_ = conn.Close()
	}
}

func (e *Endpoint) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	e.Changed.Notify()
}

// A listener keeps the endpoint's list of connections.
type listener struct {
	net.Listener
	endpoint *Endpoint
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.endpoint.update(func() { l.endpoint.connections[conn] = false })
	return &connection{Conn: conn, endpoint: l.endpoint}, nil
}

type connection struct {
	net.Conn
	endpoint *Endpoint
	spoken   bool
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.spoken {
		c.spoken = true
		c.endpoint.update(func() {
			if _, open := c.endpoint.connections[c.Conn]; open {
				c.endpoint.connections[c.Conn] = true
			}
		})
	}
	return n, err
}

func (c *connection) Close() error {
	c.endpoint.update(func() { delete(c.endpoint.connections, c.Conn) })
	return c.Conn.Close()
}

// A registrar answers kubelet's plugin watcher.
type registrar struct {
	registration.UnimplementedRegistrationServer
	endpoint *Endpoint
	info     *registration.PluginInfo
}

func (r registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return r.info, nil
}

func (r registrar) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	var rejection error
	if !status.GetPluginRegistered() {
		rejection = errors.New(status.GetError())
	}
	r.endpoint.SetVerdict(rejection)
	return &registration.RegistrationStatusResponse{}, nil
}
