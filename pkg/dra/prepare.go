package dra

import (
	"context"
	"errors"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
)

// wholeClaim is the request name of the extra device that [preparedDevices] adds. No real request can
// have this name, so kubelet gives that device only to a container that takes the whole claim.
const wholeClaim = "_all"

// A preparer answers kubelet. It keeps no state, so any instance can unprepare what another prepared.
type preparer struct {
	draapi.UnimplementedDRAPluginServer
	front  *FrontEnd
	client kubernetes.Interface
}

func (p *preparer) NodePrepareResources(
	ctx context.Context, request *draapi.NodePrepareResourcesRequest,
) (*draapi.NodePrepareResourcesResponse, error) {
	response := &draapi.NodePrepareResourcesResponse{Claims: map[string]*draapi.NodePrepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		devices, err := p.prepare(ctx, claim)
		result := &draapi.NodePrepareResourceResponse{Devices: devices}
		if err != nil { // kubelet tries again, and shows this in the pod's Events
			result.Error = strings.ToValidUTF8(err.Error(), "?")
			p.front.log.Warn("cannot prepare a claim",
				"namespace", claim.GetNamespace(), "claim", claim.GetName(), "cause", err)
		}
		response.Claims[claim.GetUid()] = result
	}
	return response, nil
}

func (p *preparer) NodeUnprepareResources(
	_ context.Context, request *draapi.NodeUnprepareResourcesRequest,
) (*draapi.NodeUnprepareResourcesResponse, error) {
	response := &draapi.NodeUnprepareResourcesResponse{Claims: map[string]*draapi.NodeUnprepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		result := &draapi.NodeUnprepareResourceResponse{}
		if err := p.front.folder.RemoveClaim(grant.ClaimIDOf(claim.GetUid())); err != nil {
			result.Error = err.Error()
		}
		response.Claims[claim.GetUid()] = result
	}
	return response, nil
}

// prepare writes the claim's CDI spec, and returns the claim's devices with their CDI names.
func (p *preparer) prepare(ctx context.Context, reference *draapi.Claim) ([]*draapi.Device, error) {
	allocated, err := p.read(ctx, reference)
	if err != nil {
		return nil, err
	}
	requests := requestsOf(allocated)
	if len(requests) == 0 {
		return nil, nil // it has only other drivers' devices
	}
	claim, err := p.front.grantOf(grant.ClaimIDOf(reference.GetUid()), requests)
	if err != nil {
		return nil, err
	}
	if err := p.front.folder.AddClaim(claim); err != nil {
		return nil, err
	}
	return preparedDevices(claim, requests), nil
}

// read gets the claim from the API server.
func (p *preparer) read(ctx context.Context, reference *draapi.Claim) (*resourceapi.ResourceClaim, error) {
	ctx, cancel := context.WithTimeout(ctx, node.Timeout)
	defer cancel()
	// Not from the cache, which may not have the allocation yet.
	claims := p.client.ResourceV1().ResourceClaims(reference.GetNamespace())
	claim, err := claims.Get(ctx, reference.GetName(), metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, node.Advise(err, rights)
	case string(claim.UID) != reference.GetUid():
		return nil, errors.New("the claim was replaced by another of the same name")
	case claim.Status.Allocation == nil:
		return nil, errors.New("the claim is not allocated")
	}
	return claim, nil
}

// An allocatedRequest is one request of a claim, with this driver's devices that the scheduler chose for it.
type allocatedRequest struct {
	name    string
	results []resourceapi.DeviceRequestAllocationResult
}

// requestsOf groups this driver's devices in a claim by their request. A subrequest counts as its parent request.
func requestsOf(claim *resourceapi.ResourceClaim) []allocatedRequest {
	var requests []allocatedRequest
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver != grant.DRADriver {
			continue
		}
		name := resourceclaim.BaseRequestRef(result.Request)
		i := slices.IndexFunc(requests, func(r allocatedRequest) bool { return r.name == name })
		if i < 0 {
			i = len(requests)
			requests = append(requests, allocatedRequest{name: name})
		}
		requests[i].results = append(requests[i].results, result)
	}
	return requests
}

// preparedDevices returns kubelet's answer for a claim.
//
// Of two values of one variable, a container gets only the last. So a container with several
// requests would get the lists of only one. A further device at the end has the lists for the whole claim.
func preparedDevices(claim grant.Claim, requests []allocatedRequest) []*draapi.Device {
	var devices []*draapi.Device
	var last resourceapi.DeviceRequestAllocationResult
	add := func(request string, result resourceapi.DeviceRequestAllocationResult, cdiNames []string) {
		devices = append(devices, &draapi.Device{
			RequestNames: []string{request},
			PoolName:     result.Pool,
			DeviceName:   result.Device,
			ShareId:      (*string)(result.ShareID),
			CdiDeviceIds: cdiNames,
		})
	}
	for i, request := range requests {
		for n, result := range request.results {
			add(request.name, result, claim.CDINamesOf(i, n))
			last = result
		}
	}
	if name, isNeeded := claim.WholeName(); isNeeded {
		add(wholeClaim, last, []string{name})
	}
	return devices
}
