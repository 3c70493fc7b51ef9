package holders

import (
	"context"
	"slices"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// Users are the pods of a ResourceClaim.
type Users struct {
	// UIDs is keyed by the pod's name.
	UIDs map[string]string
	// Fixed tells that the claim was made for its one pod, so that no other pod can join.
	Fixed bool
}

type claimRef struct{ namespace, name string }

// claimHolders joins the running pods with the records of their claims. The caller holds the lock of f.running.
func (f *Finder) claimHolders(pods []*podresources.PodResources) []Holder {
	specs := cdi.ReadClaims(f.hostRoot)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	users := map[claimRef]Users{}

	var holders []Holder
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			for _, claim := range container.GetDynamicResources() {
				id, records := recordsOf(claim, specs)
				if len(records) == 0 {
					continue // it has only other drivers' devices
				}
				name := claimRef{claim.GetClaimNamespace(), claim.GetClaimName()}
				if _, isRead := users[name]; !isRead {
					users[name] = f.usersOf(ctx, name)
				}
				holder := Pod{Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: users[name].UIDs[pod.GetName()]}
				for _, record := range records {
					holders = append(holders, Holder{Pod: holder, Container: container.GetName(), Claim: id, Record: record})
				}
			}
		}
	}
	f.running.users = users
	return holders
}

// usersOf finds the UIDs of a claim's pods, which kubelet does not tell. It reads a claim for a single pod only once.
// If the API server does not answer, the last answer stands.
func (f *Finder) usersOf(ctx context.Context, claim claimRef) Users {
	known := f.running.users[claim]
	if known.Fixed || f.readUsers == nil {
		return known
	}
	users, err := f.readUsers(ctx, claim.namespace, claim.name)
	if err != nil {
		return known
	}
	return users
}

// recordsOf returns the grants of this plugin in a claim, as found by the CDI names that kubelet has for it.
func recordsOf(claim *podresources.DynamicResource, specs map[grant.ClaimID]grant.ClaimSpec) (grant.ClaimID, []grant.Record) {
	var id grant.ClaimID
	var names []string
	for _, device := range claim.GetClaimResources() {
		for _, cdiDevice := range device.GetCdiDevices() {
			name := cdiDevice.GetName()
			if claimID, _, isPart := grant.ParseClaimName(name); isPart {
				id = claimID
			} else if !slices.Contains(names, name) { // kubelet repeats the names of a claim's earlier devices
				names = append(names, name)
			}
		}
	}
	recorded, hasRecord := specs[id].Claim(id)
	knowsItsHooks := hasRecord && !recorded.IsRebuilt

	var records []grant.Record
	for _, name := range names {
		record, isDevice := specs[id].RecordOf(name)
		if !isDevice {
			continue
		}
		if !knowsItsHooks {
			record.HookNames = grant.HookNamesOf(record.Resource, names)
		}
		records = append(records, record)
	}
	return id, records
}
