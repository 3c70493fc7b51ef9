package holders

import (
	"strings"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/claimfile"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
)

type claimHolder struct {
	Holder
	podUID string
}

// readClaims goes by the claims' CDI specs, which record what was granted. It
// also counts the claimed devices of each resource.
func readClaims(pods []*podresources.PodResources, cdiDir string) (holders []claimHolder, claimed map[string]int) {
	claimed = map[string]int{}
	counted := map[string]bool{}
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			for _, claim := range container.GetDynamicResources() {
				for _, device := range claim.GetClaimResources() {
					// Ours have two names: that of the pool's device, and that of the request's variables.
					// kubelet puts the names of the claim's earlier devices before them.
					names := device.GetCdiDevices()
					if len(names) < 2 {
						continue
					}
					names = names[len(names)-2:]
					p, ours := cdi.PoolOf(names[0].GetName())
					variables, uids := claimfile.Read(cdiDir, names[1].GetName())
					if !ours || variables[p.EnvName()] == "" {
						continue
					}
					if share := claim.GetClaimNamespace() + "/" + claim.GetClaimName() + "/" + names[0].GetName(); !counted[share] {
						counted[share] = true
						claimed[p.Resource()]++
					}
					for name := range strings.SplitSeq(variables[p.EnvName()], ",") {
						holder := Holder{Resource: p.Resource(), Device: name, Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: container.GetName()}
						holders = append(holders, claimHolder{holder, uids[pod.GetName()]})
					}
				}
			}
		}
	}
	return holders, claimed
}
