package metrics

import (
	"context"
	"strings"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A share is one of our devices in a claim.
type share struct {
	// id is the same for each container that has the claim.
	id, resource string
	adapters     []string
	claim        claimName
}

type claimName struct{ namespace, name string }

// readClaims also counts the claimed devices of each resource.
//
// kubelet tells no pod's UID, so those come from the claims. One that was made for a single pod is read only once.
func (f *Finder) readClaims(pods []*podresources.PodResources) (holders []report.Holder, claimed map[string]int) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	claimed = map[string]int{}
	counted, users := map[string]bool{}, map[claimName]node.Users{}
	uidOf := func(claim claimName, pod string) string {
		if _, isRead := users[claim]; !isRead {
			if users[claim] = f.users[claim]; !users[claim].Fixed && f.api != nil {
				users[claim], _ = f.api.UsersOf(ctx, claim.namespace, claim.name) // without it, the pod has no usage and no Event until the next try
			}
		}
		return users[claim].UIDs[pod]
	}
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			for _, s := range sharesOf(container, f.cdiDir) {
				if !counted[s.id] {
					counted[s.id] = true
					claimed[s.resource]++
				}
				for _, name := range s.adapters {
					holders = append(holders, holderOf(s.resource, name, pod, container, uidOf(s.claim, pod.GetName())))
				}
			}
		}
	}
	f.users = users
	return holders, claimed
}

// sharesOf goes by the claims' CDI specs, which record what was granted.
func sharesOf(container *podresources.ContainerResources, cdiDir string) []share {
	var shares []share
	for _, claim := range container.GetDynamicResources() {
		for _, device := range claim.GetClaimResources() {
			// Ours have the name of the pool's device, and that of the request's variables.
			// kubelet puts the names of the claim's earlier devices before them.
			var deviceName, variablesName string
			for _, d := range device.GetCdiDevices() {
				if _, ours := pool.Behind(d.GetName()); ours {
					deviceName = d.GetName()
				} else if cdi.IsClaim(d.GetName()) {
					variablesName = d.GetName()
				}
			}
			p, ours := pool.Behind(deviceName)
			if list := cdi.ReadClaim(cdiDir, variablesName)[p.EnvName()]; ours && list != "" {
				name := claimName{claim.GetClaimNamespace(), claim.GetClaimName()}
				shares = append(shares, share{name.namespace + "/" + name.name + "/" + deviceName, p.Resource(), strings.Split(list, ","), name})
			}
		}
	}
	return shares
}
