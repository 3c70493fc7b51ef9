package deviceplugin

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A service answers kubelet's calls on one socket. It answers an allocation from
// memory, since kubelet sets no deadline for that call, and admits no other pod meanwhile.
type service struct {
	v1beta1.UnimplementedDevicePluginServer

	server  *server
	attempt *attempt
	// streams counts the open streams on this socket.
	streams atomic.Int64
}

func (s *service) GetDevicePluginOptions(context.Context, *v1beta1.Empty) (*v1beta1.DevicePluginOptions, error) {
	return s.server.options(), nil
}

// ListAndWatch sends a list only when it has changed, since each list makes kubelet rewrite its checkpoint.
func (s *service) ListAndWatch(_ *v1beta1.Empty, stream v1beta1.DevicePlugin_ListAndWatchServer) error {
	s.server.streams.Add(1)
	defer s.server.streams.Add(-1)
	s.streams.Add(1)
	defer func() {
		stillOpen := s.streams.Add(-1)
		if stillOpen == 0 {
			s.attempt.fail(streamEnded, errStreamEnded)
		}
	}()
	s.attempt.streaming.Notify()

	var sent []slot.Range
	hasSent, isClosing := false, false
	for {
		p, replaced := s.server.pool.Get()
		slots := p.Slots
		if s.server.withdrawn.Load() {
			slots = nil
		}
		if !hasSent || !slices.Equal(slots, sent) {
			if err := stream.Send(list(slots)); err != nil {
				return err
			}
			sent, hasSent = slots, true
		}
		if isClosing {
			return nil
		}
		select {
		case <-replaced:
		case <-s.attempt.Closing:
			isClosing = true // a removed pool's empty list is still to go out
		case <-stream.Context().Done():
			return nil
		}
	}
}

// list returns the message that tells kubelet of each slot.
func list(slots []slot.Range) *v1beta1.ListAndWatchResponse {
	healthy, unhealthy := slot.Count(slots)
	devices := make([]*v1beta1.Device, 0, healthy+unhealthy)
	for _, r := range slots {
		health := v1beta1.Unhealthy
		if r.Healthy {
			health = v1beta1.Healthy
		}
		var topology *v1beta1.TopologyInfo
		if r.NUMANode != slot.NoNUMANode {
			topology = &v1beta1.TopologyInfo{Nodes: []*v1beta1.NUMANode{{ID: int64(r.NUMANode)}}}
		}
		for n := r.First; n < r.End; n++ {
			devices = append(devices, &v1beta1.Device{ID: r.ID(n), Health: health, Topology: topology})
		}
	}
	return &v1beta1.ListAndWatchResponse{Devices: devices}
}

// GetPreferredAllocation never fails: an error would fail the pod.
func (s *service) GetPreferredAllocation(
	_ context.Context, request *v1beta1.PreferredAllocationRequest,
) (*v1beta1.PreferredAllocationResponse, error) {
	p, _ := s.server.pool.Get()
	response := &v1beta1.PreferredAllocationResponse{}
	for _, c := range request.GetContainerRequests() {
		ids := c.GetMustIncludeDeviceIDs()
		if p.Config.PerDevice {
			ids = p.Prefer(c.GetAvailableDeviceIDs(), ids, int(c.GetAllocationSize()))
		}
		preferred := &v1beta1.ContainerPreferredAllocationResponse{DeviceIDs: ids}
		response.ContainerResponses = append(response.ContainerResponses, preferred)
	}
	return response, nil
}

func (s *service) Allocate(_ context.Context, request *v1beta1.AllocateRequest) (*v1beta1.AllocateResponse, error) {
	p, _ := s.server.pool.Get()
	response := &v1beta1.AllocateResponse{}
	for _, c := range request.GetContainerRequests() {
		s.server.allocations.Add(1)
		record, err := p.Allocate(c.GetDevicesIds())
		if err != nil {
			s.server.allocationErrors.Add(1)
			s.server.Log.Error("refused an allocation", "cause", err)
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
		s.server.Log.Debug("allocated", "slots", c.GetDevicesIds(), "env", record.Env)
		answer := record.Answer(s.server.UseCDI)
		response.ContainerResponses = append(response.ContainerResponses, responseOf(answer))
	}
	return response, nil
}

func responseOf(answer grant.Answer) *v1beta1.ContainerAllocateResponse {
	response := &v1beta1.ContainerAllocateResponse{Envs: answer.Env, Annotations: answer.Annotations}
	for _, name := range answer.CDINames {
		response.CdiDevices = append(response.CdiDevices, &v1beta1.CDIDevice{Name: name})
	}
	for _, file := range answer.Files {
		device := &v1beta1.DeviceSpec{HostPath: file, ContainerPath: file, Permissions: "rwm"}
		response.Devices = append(response.Devices, device)
	}
	return response
}
