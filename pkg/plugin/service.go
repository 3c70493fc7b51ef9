package plugin

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// maxRequestBytes holds a GetPreferredAllocation that names every slot of the longest list twice.
const maxRequestBytes = 8 << 20

// A service answers kubelet's calls on one socket.
type service struct {
	v1beta1.UnimplementedDevicePluginServer
	registration.UnimplementedRegistrationServer

	server  *Server
	attempt *attempt
	closing <-chan struct{}
	streams atomic.Int64
}

func (s *service) grpcServer() *grpc.Server {
	// A fixed window saves the ping with which gRPC measures the link at each call.
	const window = 1 << 20
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.NumStreamWorkers(2)) // one for the stream, and one whose stack stays grown for Allocate
	v1beta1.RegisterDevicePluginServer(server, s)
	registration.RegisterRegistrationServer(server, s)
	return server
}

// GetInfo leaves Endpoint empty, so that kubelet uses the path at which it saw
// the socket, wherever we have mounted it.
func (s *service) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type: registration.DevicePlugin, Name: s.server.resource, SupportedVersions: []string{v1beta1.Version},
	}, nil
}

func (s *service) NotifyRegistrationStatus(_ context.Context, result *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	if !result.GetPluginRegistered() {
		s.attempt.fail(refused, fmt.Errorf("kubelet did not accept the registration: %s", result.GetError()))
	}
	return &registration.RegistrationStatusResponse{}, nil
}

func (s *service) GetDevicePluginOptions(context.Context, *v1beta1.Empty) (*v1beta1.DevicePluginOptions, error) {
	return s.options(), nil
}

func (s *service) options() *v1beta1.DevicePluginOptions {
	offer, _ := s.server.offer.Get()
	return &v1beta1.DevicePluginOptions{GetPreferredAllocationAvailable: offer.Prefer != nil}
}

// ListAndWatch sends only changes, since each list makes kubelet rewrite its checkpoint.
func (s *service) ListAndWatch(_ *v1beta1.Empty, stream v1beta1.DevicePlugin_ListAndWatchServer) error {
	s.server.streams.Add(1)
	defer s.server.streams.Add(-1)
	s.streams.Add(1)
	defer func() {
		if s.streams.Add(-1) == 0 {
			s.attempt.fail(streamEnded, errStreamEnded)
		}
	}()
	s.attempt.streaming.Ring()

	var sent []slot.Range
	for first, closing := true, false; ; first = false {
		offer, replaced := s.server.offer.Get()
		if first || !slices.Equal(offer.Slots, sent) {
			if err := stream.Send(list(offer.Slots)); err != nil {
				return err
			}
			sent = offer.Slots
		}
		if closing {
			return nil
		}
		select {
		case <-replaced:
		case <-s.closing:
			closing = true // a removed pool's empty list is still to go out
		case <-stream.Context().Done():
			return nil
		}
	}
}

func list(slots []slot.Range) *v1beta1.ListAndWatchResponse {
	healthy, unhealthy := slot.Count(slots)
	devices := make([]*v1beta1.Device, 0, healthy+unhealthy)
	for _, r := range slots {
		health := v1beta1.Unhealthy
		if r.Healthy {
			health = v1beta1.Healthy
		}
		var topology *v1beta1.TopologyInfo
		if r.NUMANode != slot.NoNode {
			topology = &v1beta1.TopologyInfo{Nodes: []*v1beta1.NUMANode{{ID: int64(r.NUMANode)}}}
		}
		for n := r.First; n < r.End; n++ {
			devices = append(devices, &v1beta1.Device{ID: r.ID(n), Health: health, Topology: topology})
		}
	}
	return &v1beta1.ListAndWatchResponse{Devices: devices}
}

// GetPreferredAllocation never fails: an error would fail the pod.
func (s *service) GetPreferredAllocation(_ context.Context, request *v1beta1.PreferredAllocationRequest) (*v1beta1.PreferredAllocationResponse, error) {
	offer, _ := s.server.offer.Get()
	response := &v1beta1.PreferredAllocationResponse{}
	for _, c := range request.GetContainerRequests() {
		ids := c.GetMustIncludeDeviceIDs()
		if offer.Prefer != nil {
			ids = offer.Prefer(c.GetAvailableDeviceIDs(), ids, int(c.GetAllocationSize()))
		}
		response.ContainerResponses = append(response.ContainerResponses, &v1beta1.ContainerPreferredAllocationResponse{DeviceIDs: ids})
	}
	return response, nil
}

func (s *service) Allocate(_ context.Context, request *v1beta1.AllocateRequest) (*v1beta1.AllocateResponse, error) {
	offer, _ := s.server.offer.Get()
	response := &v1beta1.AllocateResponse{}
	for _, c := range request.GetContainerRequests() {
		s.server.allocations.Add(1)
		grant, err := offer.Grant(c.GetDevicesIds())
		if err != nil {
			s.server.allocationErrors.Add(1)
			s.server.log.Error("refused an allocation", "cause", err)
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
		s.server.log.Debug("allocated", "slots", c.GetDevicesIds(), "env", grant.Env)
		response.ContainerResponses = append(response.ContainerResponses, containerResponse(grant))
	}
	return response, nil
}

func containerResponse(grant Grant) *v1beta1.ContainerAllocateResponse {
	response := &v1beta1.ContainerAllocateResponse{Envs: grant.Env, Annotations: grant.Annotations}
	for _, file := range grant.Files {
		response.Devices = append(response.Devices, &v1beta1.DeviceSpec{HostPath: file, ContainerPath: file, Permissions: "rwm"})
	}
	for _, name := range grant.CDIDevices {
		response.CdiDevices = append(response.CdiDevices, &v1beta1.CDIDevice{Name: name})
	}
	return response
}
