package dra

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// grantOf returns what the allocated devices give.
func (f *FrontEnd) grantOf(id grant.ClaimID, requests []allocatedRequest) (grant.Claim, error) {
	o, _ := f.offer.Get()
	claim := grant.Claim{ID: id, Requests: make([][]grant.Share, len(requests))}
	for i, request := range requests {
		for _, result := range request.results {
			share, err := f.shareOf(o.snapshot, id, result)
			if err != nil {
				return grant.Claim{}, err
			}
			claim.Requests[i] = append(claim.Requests[i], share)
		}
	}
	return claim, nil
}

// shareOf returns what one allocated device gives. A dead port is no
// reason to refuse, since the scheduler chose the device while it was healthy.
func (f *FrontEnd) shareOf(
	snapshot *pool.Snapshot, id grant.ClaimID, result resourceapi.DeviceRequestAllocationResult,
) (grant.Share, error) {
	pools := snapshot.Through(config.DRA)
	isAllocatedPool := func(p *pool.Pool) bool { return grant.DRAPool(f.node.Name, p.Config.Resource()) == result.Pool }
	i := slices.IndexFunc(pools, isAllocatedPool)
	if i < 0 {
		return grant.Share{}, fmt.Errorf("the pool %s is no longer configured for DRA on this node", result.Pool)
	}
	p := pools[i]
	if problem := p.Problem(config.DRA); problem.Cause.Meaning().NoGrant {
		return grant.Share{}, fmt.Errorf("%s: %s", p.Config.Resource(), problem.Message())
	}

	found := device{message: "it is no longer in the pool, or allocationMode has changed"}
	for _, d := range devicesOf(p) {
		if d.name == result.Device {
			found = d
		}
	}
	if len(found.members) > 0 {
		return p.ShareOf(found.members), nil
	}
	if share, ok := f.earlierShare(p, id, result.Device); ok {
		return share, nil
	}
	return grant.Share{}, fmt.Errorf("the device %s of %s cannot be given: %s",
		result.Device, p.Config.Resource(), found.message)
}

// earlierShare returns what a device gave when the claim was first prepared, if its CDI name is still defined.
// kubelet prepares each claim again after its own restart. By then the pool may withhold the device from new pods.
func (f *FrontEnd) earlierShare(p *pool.Pool, id grant.ClaimID, device string) (grant.Share, bool) {
	prepared, _ := f.folder.Claim(id) // a new claim has no share
	for _, share := range prepared.Shares() {
		for _, cdiName := range share.DeviceNames {
			isStillDefined := len(p.MembersBehind(cdiName)) > 0
			if isCDINameOf(device, cdiName) && isStillDefined {
				return share, true
			}
		}
	}
	return grant.Share{}, false
}

// isCDINameOf reports whether a CDI name stands for a device of a ResourceSlice.
func isCDINameOf(device, cdiName string) bool {
	named, _ := grant.ParseDevice(cdiName)
	isWholePool := device == wholePool && named.Key == ""
	return isWholePool || device == grant.DRADevice(named.Key)
}
