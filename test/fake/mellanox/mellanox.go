// Package mellanox stands in for Mellanox's plugin in tests of migration. Like
// that, it offers rdma/ib on one socket in plugins_registry, and never registers again.
package mellanox

import (
	"context"
	"os"
	"strconv"

	"google.golang.org/grpc"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

const socket = "/var/lib/kubelet/plugins_registry/ib.sock"

type plugin struct {
	v1beta1.UnimplementedDevicePluginServer
	registration.UnimplementedRegistrationServer
	grant *v1beta1.ContainerAllocateResponse
}

// Serve gives each container the same grant, until stop is called.
func Serve(grant *v1beta1.ContainerAllocateResponse) (stop func(), err error) {
	_ = os.Remove(socket)
	l, err := kubelet.Listen(socket)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer()
	v1beta1.RegisterDevicePluginServer(server, plugin{grant: grant})
	registration.RegisterRegistrationServer(server, plugin{})
	go func() { _ = server.Serve(l) }()
	return func() {
		_ = os.Remove(socket)
		server.Stop()
	}, nil
}

func (plugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.DevicePlugin, Name: "rdma/ib", Endpoint: socket, SupportedVersions: []string{v1beta1.Version}}, nil
}

func (plugin) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (plugin) GetDevicePluginOptions(context.Context, *v1beta1.Empty) (*v1beta1.DevicePluginOptions, error) {
	return &v1beta1.DevicePluginOptions{}, nil
}

// ListAndWatch offers 63 slots, so that a test can tell it from the real plugin.
func (plugin) ListAndWatch(_ *v1beta1.Empty, stream v1beta1.DevicePlugin_ListAndWatchServer) error {
	list := &v1beta1.ListAndWatchResponse{}
	for id := range 63 {
		list.Devices = append(list.Devices, &v1beta1.Device{ID: strconv.Itoa(id), Health: v1beta1.Healthy})
	}
	err := stream.Send(list)
	<-stream.Context().Done()
	return err
}

func (p plugin) Allocate(context.Context, *v1beta1.AllocateRequest) (*v1beta1.AllocateResponse, error) {
	return &v1beta1.AllocateResponse{ContainerResponses: []*v1beta1.ContainerAllocateResponse{p.grant}}, nil
}
