package deviceplugin

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A service answers kubelet's calls on one socket. It answers from memory: kubelet
// calls with no deadline, and admits no pod meanwhile.
type service struct {
	v1beta1.UnimplementedDevicePluginServer

	server  *server
	attempt *attempt
	streams atomic.Int64
}

func (s *service) GetDevicePluginOptions(context.Context, *v1beta1.Empty) (*v1beta1.DevicePluginOptions, error) {
	return s.server.options(), nil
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
	s.attempt.streaming.Notify()

	var sent []slot.Range
	for first, closing := true, false; ; first = false {
		p, replaced := s.server.pool.Get()
		slots := p.Slots
		if s.server.withdrawn.Load() {
			slots = nil
		}
		if first || !slices.Equal(slots, sent) {
			if err := stream.Send(list(slots)); err != nil {
				return err
			}
			sent = slots
		}
		if closing {
			return nil
		}
		select {
		case <-replaced:
		case <-s.attempt.Closing:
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
func (s *service) GetPreferredAllocation(_ context.Context, request *v1beta1.PreferredAllocationRequest) (*v1beta1.PreferredAllocationResponse, error) {
	p, _ := s.server.pool.Get()
	response := &v1beta1.PreferredAllocationResponse{}
	for _, c := range request.GetContainerRequests() {
		ids := c.GetMustIncludeDeviceIDs()
		if p.Config.PerDevice {
			ids = p.Prefer(c.GetAvailableDeviceIDs(), ids, int(c.GetAllocationSize()))
		}
		response.ContainerResponses = append(response.ContainerResponses, &v1beta1.ContainerPreferredAllocationResponse{DeviceIDs: ids})
	}
	return response, nil
}

func (s *service) Allocate(_ context.Context, request *v1beta1.AllocateRequest) (*v1beta1.AllocateResponse, error) {
	p, _ := s.server.pool.Get()
	response := &v1beta1.AllocateResponse{}
	for _, c := range request.GetContainerRequests() {
		s.server.allocations.Add(1)
		grant, err := p.Allocate(c.GetDevicesIds())
		if err != nil {
			s.server.allocationErrors.Add(1)
			s.server.Log.Error("refused an allocation", "cause", err)
			return nil, status.Error(codes.FailedPrecondition, err.Error())
		}
		s.server.Log.Debug("allocated", "slots", c.GetDevicesIds(), "env", grant.Env)
		response.ContainerResponses = append(response.ContainerResponses, s.server.encode(grant))
	}
	return response, nil
}

func (s *server) encode(grant pool.Grant) *v1beta1.ContainerAllocateResponse {
	response := &v1beta1.ContainerAllocateResponse{Envs: grant.Env, Annotations: map[string]string{s.receiptKey(): grant.Receipt}}
	names, files := grant.Hooks, grant.Files
	if s.UseCDI && len(grant.CDINames) > 0 {
		names, files = slices.Concat(grant.CDINames, names), nil
	}
	if len(names) > 0 {
		maps.Copy(response.Annotations, cdi.Annotations(s.resource, names))
	}
	for _, name := range names {
		response.CdiDevices = append(response.CdiDevices, &v1beta1.CDIDevice{Name: name})
	}
	for _, file := range files {
		response.Devices = append(response.Devices, &v1beta1.DeviceSpec{HostPath: file, ContainerPath: file, Permissions: "rwm"})
	}
	return response
}

// decode reads back what encode gave.
func (s *server) decode(answer *v1beta1.ContainerAllocateResponse) pool.Replay {
	replay := pool.Replay{Receipt: answer.GetAnnotations()[s.receiptKey()], Env: answer.GetEnvs()}
	for _, d := range answer.GetDevices() {
		replay.Files = append(replay.Files, d.GetHostPath())
	}
	for _, d := range answer.GetCdiDevices() {
		replay.CDINames = append(replay.CDINames, d.GetName())
	}
	return replay
}

// receiptKey names the annotation under which kubelet stores a grant's receipt. It must never change.
func (s *server) receiptKey() string { return "k8s-rdma-shared-dp/grant-" + string(s.service) }

// PreStartContainer compares the grant that kubelet is about to replay with the host.
// kubelet shows an error in the pod's status, and tries again.
func (s *service) PreStartContainer(_ context.Context, request *v1beta1.PreStartContainerRequest) (*v1beta1.PreStartContainerResponse, error) {
	holdings, err := s.server.Kubelet.Holdings()
	if err != nil {
		s.server.Log.Warn("letting a container start without a check of its adapters", "cause", err)
	}
	p, _ := s.server.pool.Get()
	var refusal pool.Problem
	for _, h := range holdings {
		if !h.Is(s.server.resource, request.GetDevicesIds()) {
			continue
		}
		// An init container hands its slots on, and the request does not tell which container starts.
		// So the start is refused only if every grant with these slots is refused.
		replay := s.server.decode(h.Answer())
		refusal = p.CheckStart(replay)
		if refusal.Cause == "" {
			break
		}
	}
	if refusal.Cause != "" {
		s.server.startRefusals[refusal.Cause].Add(1)
		s.server.Log.Warn("kept a container from starting", "slots", request.GetDevicesIds(), "cause", refusal.Message)
		return nil, status.Error(codes.FailedPrecondition, refusal.Message)
	}
	return &v1beta1.PreStartContainerResponse{}, nil
}
