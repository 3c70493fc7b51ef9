package metrics

import (
	"strings"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A share is one of our devices in a claim.
type share struct {
	// id is the same for each container that has the claim.
	id, resource string
	adapters     []string
	// podUIDs is keyed by the pod's name.
	podUIDs map[string]string
}

// readClaims also counts the claimed devices of each resource.
func readClaims(pods []*podresources.PodResources, cdiDir string) (holders []report.Holder, claimed map[string]int) {
	claimed = map[string]int{}
	counted := map[string]bool{}
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			for _, s := range sharesOf(container, cdiDir) {
				if !counted[s.id] {
					counted[s.id] = true
					claimed[s.resource]++
				}
				for _, name := range s.adapters {
					holders = append(holders, holderOf(s.resource, name, pod, container, s.podUIDs[pod.GetName()]))
				}
			}
		}
	}
	return holders, claimed
}

// sharesOf goes by the claims' CDI specs, which record what was granted.
func sharesOf(container *podresources.ContainerResources, cdiDir string) []share {
	var shares []share
	for _, claim := range container.GetDynamicResources() {
		for _, device := range claim.GetClaimResources() {
			// Ours have two names: that of the pool's device, and that of the request's variables.
			// kubelet puts the names of the claim's earlier devices before them.
			names := device.GetCdiDevices()
			if len(names) < 2 {
				continue
			}
			deviceName, variablesName := names[len(names)-2].GetName(), names[len(names)-1].GetName()
			p, ours := pool.Behind(deviceName)
			variables, uids := cdi.ReadClaim(cdiDir, variablesName)
			if list := variables[p.EnvName()]; ours && list != "" {
				id := claim.GetClaimNamespace() + "/" + claim.GetClaimName() + "/" + deviceName
				shares = append(shares, share{id, p.Resource(), strings.Split(list, ","), uids})
			}
		}
	}
	return shares
}
