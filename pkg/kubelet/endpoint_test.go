package kubelet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func newEndpoint(t *testing.T) *Endpoint {
	t.Helper()
	e, err := NewEndpoint(filepath.Join(t.TempDir(), "s.sock"), &registration.PluginInfo{Name: "rdma/ib"})
	rig.Must(t, err)
	return e
}

// serve runs an endpoint. stop ends it, and returns the result of Run.
func serve(t *testing.T, e *Endpoint) (stop func() error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- e.Run(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		rig.Await(t, "the end of Run", func() bool { return len(ended) > 0 })
		return <-ended
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

func TestEndpointTellsItsInfoAndKeepsKubeletsLastAnswer(t *testing.T) {
	e := newEndpoint(t)
	serve(t, e)
	if accepted, rejection := e.Accepted(); accepted || rejection != nil || e.Connected() {
		t.Errorf("before kubelet comes: accepted %t, connected %t, %v", accepted, e.Connected(), rejection)
	}
	conn, err := GRPC(e.Path)
	rig.Must(t, err)
	defer conn.Close()
	watcher := registration.NewRegistrationClient(conn)
	info, err := watcher.GetInfo(t.Context(), &registration.InfoRequest{})
	if info.GetName() != "rdma/ib" || !e.Connected() {
		t.Errorf("got %v and %v, and connected is %t", info, err, e.Connected())
	}

	_, err = watcher.NotifyRegistrationStatus(t.Context(), &registration.RegistrationStatus{Error: "bad name"})
	rig.Must(t, err)
	accepted, rejection := e.Accepted()
	if accepted || fmt.Sprint(rejection) != "kubelet did not accept the registration: bad name" {
		t.Errorf("after a rejection: %t, %v", accepted, rejection)
	}
	_, err = watcher.NotifyRegistrationStatus(t.Context(), &registration.RegistrationStatus{PluginRegistered: true})
	rig.Must(t, err)
	if accepted, rejection := e.Accepted(); !accepted || rejection != nil {
		t.Errorf("after kubelet has accepted: %t, %v", accepted, rejection)
	}
}

func TestStopRemovesTheSocketAndDoesNotWaitForASilentClient(t *testing.T) {
	e := newEndpoint(t)
	stop := serve(t, e)
	conn, err := Dial(t.Context(), e.Path)
	rig.Must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1)) // gRPC has accepted, and waits two minutes for the client's preface
	rig.Must(t, err)
	if !e.Exists() {
		t.Error("a running endpoint has no socket")
	}

	rig.Must(t, stop())
	if e.Exists() {
		t.Error("the socket is still there")
	}
	select {
	case <-e.Closing:
	default:
		t.Error("streams are not told to end")
	}
}

func TestRunReturnsTheFailureOfItsSocket(t *testing.T) {
	e := newEndpoint(t)
	rig.Must(t, e.listener.Close())
	if err := e.Run(t.Context()); !errors.Is(err, net.ErrClosed) || e.Exists() {
		t.Errorf("got %v, and the socket exists: %t", err, e.Exists())
	}
}

func TestEndpointWithoutAFolderNamesTheFix(t *testing.T) {
	_, err := NewEndpoint(filepath.Join(t.TempDir(), "absent/s.sock"), nil)
	if !strings.Contains(fmt.Sprint(err), "check that the folder is mounted writable") {
		t.Errorf("got %v", err)
	}
}
