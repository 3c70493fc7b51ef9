package deviceplugin

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// PreStartContainer refuses the start of a container whose grant no longer fits the host.
// At each start, kubelet gives a container the grant that it stored when it admitted the pod.
// If this call fails, kubelet shows the error in the pod's status, and tries again.
func (s *service) PreStartContainer(
	_ context.Context, request *v1beta1.PreStartContainerRequest,
) (*v1beta1.PreStartContainerResponse, error) {
	problem := s.server.checkStart(request.GetDevicesIds())
	if problem.Exists() {
		s.server.startRefusals[problem.Cause].Add(1)
		s.server.Log.Warn("kept a container from starting", "slots", request.GetDevicesIds(), "cause", problem.Message())
		return nil, status.Error(codes.FailedPrecondition, problem.Message())
	}
	return &v1beta1.PreStartContainerResponse{}, nil
}

// checkStart tells why the container with these slots must not start, or returns zero.
func (s *server) checkStart(ids []string) pool.Problem {
	stored, err := s.Holders.Checkpointed()
	if err != nil {
		s.Log.Warn("letting a container start without a check of its adapters", "cause", err)
		return pool.Problem{}
	}
	// kubelet gives an init container's slots to later containers too, and does not tell which container starts.
	// So the start is refused only if every grant with these slots is refused.
	p, _ := s.pool.Get()
	var problem pool.Problem
	for _, holder := range stored.WithSlots(s.resource, ids) {
		problem = p.CheckStart(holder.Record)
		if !problem.Exists() {
			break
		}
	}
	return problem
}
