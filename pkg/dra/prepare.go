package dra

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// wholeClaim is not a valid name for a request, so only a container that takes the whole claim matches it.
const wholeClaim = "_all"

// A preparer answers kubelet. It keeps no state, so any instance can unprepare what another prepared.
type preparer struct {
	draapi.UnimplementedDRAPluginServer
	front  *FrontEnd
	client kubernetes.Interface
}

func (p *preparer) NodePrepareResources(ctx context.Context, request *draapi.NodePrepareResourcesRequest) (*draapi.NodePrepareResourcesResponse, error) {
	response := &draapi.NodePrepareResourcesResponse{Claims: map[string]*draapi.NodePrepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		devices, err := p.prepare(ctx, claim)
		result := &draapi.NodePrepareResourceResponse{Devices: devices}
		if err != nil { // kubelet tries again, and shows this in the pod's Events
			result.Error = strings.ToValidUTF8(err.Error(), "?")
			p.front.log.Warn("cannot prepare a claim", "namespace", claim.GetNamespace(), "claim", claim.GetName(), "cause", err)
		}
		response.Claims[claim.GetUid()] = result
	}
	return response, nil
}

func (p *preparer) NodeUnprepareResources(_ context.Context, request *draapi.NodeUnprepareResourcesRequest) (*draapi.NodeUnprepareResourcesResponse, error) {
	response := &draapi.NodeUnprepareResourcesResponse{Claims: map[string]*draapi.NodeUnprepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		result := &draapi.NodeUnprepareResourceResponse{}
		if err := cdi.ClaimOf(claim.GetUid()).Remove(p.front.cdiDir); err != nil {
			result.Error = err.Error()
		}
		response.Claims[claim.GetUid()] = result
	}
	return response, nil
}

// prepare gives each request a part of the claim's spec, with that request's
// variables. Variables do not merge, and the last one wins. So the answer ends
// with one more device, whose part has the lists for the whole claim.
//
// kubelet names a device in the pod's status by its first CDI name, and 1.35 refuses
// a name twice. So each further device of a request gets a copy of the request's part.
func (p *preparer) prepare(ctx context.Context, reference *draapi.Claim) ([]*draapi.Device, error) {
	claim, err := p.read(ctx, reference)
	if err != nil {
		return nil, err
	}
	o, _ := p.front.offer.Get()
	id := cdi.ClaimOf(reference.GetUid())
	var devices []*draapi.Device
	var requests []string
	grants, copies := map[string][]pool.Grant{}, map[string]string{}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver != Driver {
			continue
		}
		grant, err := p.front.grantOf(o.snapshot, result)
		if err != nil {
			return nil, err
		}
		request := resourceclaim.BaseRequestRef(result.Request)
		if !slices.Contains(requests, request) {
			requests = append(requests, request)
		}
		part := strconv.Itoa(slices.Index(requests, request))
		own := part
		if earlier := len(grants[part]); earlier > 0 {
			own += "_" + strconv.Itoa(earlier)
			copies[own] = part
		}
		hooks := slices.DeleteFunc(slices.Clone(grant.Hooks), func(name string) bool { // a runtime may call it for each mention
			return slices.ContainsFunc(grants[part], func(earlier pool.Grant) bool { return slices.Contains(earlier.Hooks, name) })
		})
		grants[part] = append(grants[part], grant)
		grants[wholeClaim] = append(grants[wholeClaim], grant)
		devices = append(devices, &draapi.Device{
			RequestNames: []string{request}, PoolName: result.Pool, DeviceName: result.Device, ShareId: (*string)(result.ShareID),
			CdiDeviceIds: slices.Concat([]string{id.Name(own)}, grant.CDINames, hooks),
		})
	}
	if len(devices) == 0 {
		return nil, nil
	}
	if len(requests) > 1 {
		last := devices[len(devices)-1]
		devices = append(devices, &draapi.Device{
			RequestNames: []string{wholeClaim}, PoolName: last.GetPoolName(), DeviceName: last.GetDeviceName(), ShareId: last.ShareId,
			CdiDeviceIds: []string{id.Name(wholeClaim)},
		})
	} else {
		delete(grants, wholeClaim)
	}
	parts := partsOf(id, grants)
	for own, part := range copies {
		parts[own] = parts[part]
	}
	return devices, id.Write(p.front.cdiDir, parts)
}

func (p *preparer) read(ctx context.Context, reference *draapi.Claim) (*resourceapi.ResourceClaim, error) {
	ctx, cancel := context.WithTimeout(ctx, node.Timeout)
	defer cancel()
	// Not from the cache, which may not have the allocation yet.
	claim, err := p.client.ResourceV1().ResourceClaims(reference.GetNamespace()).Get(ctx, reference.GetName(), metav1.GetOptions{})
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

// grantOf returns what an allocated device gives. It takes one with
// a dead port too: the scheduler chose while it was healthy.
func (f *FrontEnd) grantOf(snapshot *pool.Snapshot, result resourceapi.DeviceRequestAllocationResult) (pool.Grant, error) {
	for _, p := range snapshot.Through(config.DRA) {
		if poolName(f.node.Name, p.Config.Resource()) != result.Pool {
			continue
		}
		if problem := p.Problem(config.DRA); problem.Cause.Meaning().NoGrant {
			return pool.Grant{}, fmt.Errorf("%s: %s", p.Config.Resource(), problem.Message)
		}
		reason := "it is no longer in the pool, or allocationMode has changed"
		for _, d := range devicesOf(p) {
			if d.name == result.Device && len(d.members) > 0 {
				return p.GrantOf(d.members), nil
			} else if d.name == result.Device {
				reason = d.message
			}
		}
		return pool.Grant{}, fmt.Errorf("the device %s of %s cannot be given: %s", result.Device, p.Config.Resource(), reason)
	}
	return pool.Grant{}, fmt.Errorf("the pool %s is no longer configured for DRA on this node", result.Pool)
}

// partsOf returns the variables of each part. A request also describes its grant
// under names that no other can overwrite, from which exec learns all of a container's.
func partsOf(id cdi.Claim, grants map[string][]pool.Grant) map[string]map[string]string {
	prefixes := []string{config.GrantPrefix, config.PortsPrefix}
	for _, preset := range config.Presets() {
		prefixes = append(prefixes, config.CopyPrefix(preset))
	}
	parts := map[string]map[string]string{}
	for part, list := range grants {
		variables := pool.Merge(list...).Env
		parts[part] = maps.Clone(variables)
		for name, value := range variables {
			for _, prefix := range prefixes {
				if suffix, ok := strings.CutPrefix(name, prefix); ok && part != wholeClaim {
					parts[part][prefix+"CLAIM_"+strings.ToUpper(string(id))+"_"+part+"_"+suffix] = value
				}
			}
		}
	}
	return parts
}
