package kubectl

// Without kubelet's pod-resources API, a report has only the UIDs of pods and claims, and some of them may
// have ended. This file asks the API server for their names. What the user may not list stays without a name.

import (
	"context"
	"io"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fleet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// unnamedHolders returns the holders of a node whose report does not name their pods.
func unnamedHolders(n *fleet.Node) []report.Holder {
	holders := slices.Clone(fleet.Join(n.Reports).Holders)
	return slices.DeleteFunc(holders, func(h report.Holder) bool { return h.Pod != "" })
}

// nameHolders sets the Pods of each node that has unnamed holders.
func (c *cluster) nameHolders(ctx context.Context, progress io.Writer, nodes []*fleet.Node) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n *fleet.Node) bool { return len(unnamedHolders(n)) == 0 })
	allClaims := sync.OnceValues(func() (map[string][]string, error) { return c.podsByClaim(ctx, metav1.NamespaceAll) })
	inParallel(ctx, progress, "Looking up pods", len(nodes), func(i int) {
		n := nodes[i]
		podsOnNode := sync.OnceValues(func() (map[string][]string, error) { return c.podsByUID(ctx, n.Name) })
		n.Pods = map[string][]string{}
		for _, h := range unnamedHolders(n) {
			lookUp := podsOnNode
			if h.Claim != "" {
				lookUp = allClaims
			}
			if names, err := lookUp(); err == nil {
				n.Pods[fleet.HolderKey(h)] = names[fleet.HolderKey(h)]
			}
		}
	})
}

// podsByUID returns the name of each pod on a node that has not ended.
func (c *cluster) podsByUID(ctx context.Context, node string) (map[string][]string, error) {
	names := map[string][]string{}
	err := c.eachPod(ctx, metav1.NamespaceAll, onNode(node), func(pod *corev1.Pod) {
		if !hasEnded(pod) {
			names[string(pod.UID)] = []string{pod.Namespace + "/" + pod.Name}
		}
	})
	return names, err
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// podsByClaim returns the names of the pods that use each claim, by the claim's [grant.ClaimID].
func (c *cluster) podsByClaim(ctx context.Context, namespace string) (map[string][]string, error) {
	names := map[string][]string{}
	err := c.eachClaim(ctx, namespace, func(claim *resourcev1.ResourceClaim) {
		id := string(grant.ClaimIDOf(string(claim.UID)))
		for _, user := range claim.Status.ReservedFor {
			names[id] = append(names[id], claim.Namespace+"/"+user.Name)
		}
	})
	return names, err
}
