package kubelet

import (
	"context"
	"errors"
	"os"
	"time"

	"google.golang.org/grpc"
	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// callDriver calls the DRA driver that registered last, of those that still have a socket.
func (k *Kubelet) callDriver(call func(context.Context, *grpc.ClientConn) error) error {
	k.mu.Lock()
	var socket string
	for _, path := range k.drivers {
		if _, err := os.Lstat(path); err == nil {
			socket = path
		}
	}
	k.mu.Unlock()
	if socket == "" {
		return errors.New("no DRA driver is registered")
	}
	conn, err := kubelet.GRPC(socket)
	must(err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return call(ctx, conn)
}

func claimsNamed(names []string) []*draapi.Claim {
	var claims []*draapi.Claim
	for _, name := range names {
		claims = append(claims, &draapi.Claim{Namespace: "default", Name: name, Uid: name})
	}
	return claims
}

// Prepare asks for claims in the namespace "default", whose UIDs are their names.
func (k *Kubelet) Prepare(claims ...string) (results map[string]*draapi.NodePrepareResourceResponse, err error) {
	err = k.callDriver(func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := draapi.NewDRAPluginClient(conn).NodePrepareResources(ctx, &draapi.NodePrepareResourcesRequest{Claims: claimsNamed(claims)})
		results = response.GetClaims()
		return err
	})
	return results, err
}

// Unprepare is the inverse of Prepare.
func (k *Kubelet) Unprepare(claims ...string) error {
	return k.callDriver(func(ctx context.Context, conn *grpc.ClientConn) error {
		response, err := draapi.NewDRAPluginClient(conn).NodeUnprepareResources(ctx, &draapi.NodeUnprepareResourcesRequest{Claims: claimsNamed(claims)})
		for _, result := range response.GetClaims() {
			if result.GetError() != "" {
				err = errors.New(result.GetError())
			}
		}
		return err
	})
}

// Health returns the first report of a new health stream.
func (k *Kubelet) Health() (devices []*healthapi.DeviceHealth, err error) {
	err = k.callDriver(func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := healthapi.NewDRAResourceHealthClient(conn).NodeWatchResources(ctx, &healthapi.NodeWatchResourcesRequest{})
		if err != nil {
			return err
		}
		report, err := stream.Recv()
		devices = report.GetDevices()
		return err
	})
	return devices, err
}

// AwaitHealthReports fails unless one stream has that many within the time of a call.
func (k *Kubelet) AwaitHealthReports(n int) error {
	return k.callDriver(func(ctx context.Context, conn *grpc.ClientConn) error {
		stream, err := healthapi.NewDRAResourceHealthClient(conn).NodeWatchResources(ctx, &healthapi.NodeWatchResourcesRequest{})
		for ; n > 0 && err == nil; n-- {
			_, err = stream.Recv()
		}
		return err
	})
}

// stayConnected keeps a connection to a DRA driver, as kubelet does for as long as the driver is registered.
func stayConnected(running context.Context, socket string) {
	conn, err := kubelet.GRPC(socket)
	must(err)
	defer conn.Close()
	for conn.Connect(); wake.Sleep(running, 20*time.Millisecond); conn.Connect() {
		if _, err := os.Lstat(socket); err != nil {
			return
		}
	}
}
