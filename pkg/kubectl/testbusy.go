package kubectl

// This file keeps a test away from jobs, and from other tests. It goes by the
// pods' specs, since those also show a pod that is about to start, and need no report.

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

const testAnyway = "add --include-busy to test the node anyway"

// A moment tells when the nodes are looked at.
type moment int

const (
	beforeStart moment = iota
	afterStart
)

// leaveBusyNodes takes each node out of the test on which another pod uses the same adapters.
func (r *testRun) leaveBusyNodes(ctx context.Context, when moment) error {
	// To list all pods of a large cluster is slow. So the looks are further apart there.
	const leastPause, pausePerSecondOfLooking = 10 * time.Second, 5
	began := time.Now()
	defer func() { r.nextBusyCheck = time.Now().Add(max(leastPause, pausePerSecondOfLooking*time.Since(began))) }()

	err := r.leaveNodesOfPodsIn(ctx, metav1.NamespaceAll, when)
	if lacksRight(err) && r.includeBusy {
		err = r.leaveNodesOfPodsIn(ctx, r.namespace, when)
	} else if lacksRight(err) {
		return fmt.Errorf("%w, so busy nodes cannot be left out: add --include-busy to test all nodes", err)
	}
	if err != nil {
		return fmt.Errorf("look for busy nodes: %w", err)
	}
	return nil
}

func (r *testRun) leaveNodesOfPodsIn(ctx context.Context, namespace string, when moment) error {
	byName, requested := map[string]*testNode{}, map[*testNode]map[string]int64{}
	for _, n := range r.activeNodes() {
		byName[n.Name], requested[n] = n, map[string]int64{}
	}
	claimed, err := r.claimedPools(ctx, namespace)
	if err != nil {
		return err
	}

	notEnded := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	err = r.eachPod(ctx, namespace, notEnded, func(pod *corev1.Pod) {
		n, otherRun := byName[pod.Spec.NodeName], pod.Labels[runLabel]
		if n == nil || otherRun == r.name {
			return
		}
		for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
			requested[n][string(name)] += quantity.Value()
		}
		switch {
		case !n.sharesAdaptersWith(pod, claimed[pod.UID]):
		case otherRun != "":
			if when == beforeStart || otherRun < r.name { // of two tests that start together, one gives way
				n.leave("another test runs on the node: try again when its pods, with the label %s, are gone", runLabel)
			}
		case r.includeBusy:
			r.hasBusyNodes = true
		case when == afterStart:
			n.leave("the pod %s/%s has got its adapters during the test", pod.Namespace, pod.Name)
		case r.Focus != "":
			n.leave("the pod %s/%s holds its adapters: %s", pod.Namespace, pod.Name, testAnyway)
		default: // without the pod's name, all busy nodes share one line
			n.leave("a pod holds its adapters: %s", testAnyway)
		}
	})
	if err == nil && when == beforeStart {
		for n, ofOthers := range requested {
			n.leaveIfFull(ofOthers)
		}
	}
	return err
}

// leaveIfFull keeps the scheduler from evicting a pod of a low priority, to make room for the test's.
func (n *testNode) leaveIfFull(requested map[string]int64) {
	for _, request := range n.requests {
		if !request.isClaim && requested[request.resource]+request.slots > n.slots[request.resource].Healthy {
			n.leave("too few slots of %s are free", request.resource)
		}
	}
}

// sharesAdaptersWith reports whether a pod has a pool with one of the adapters that are tested. claimed has its pools of DRA.
func (n *testNode) sharesAdaptersWith(pod *corev1.Pod, claimed []string) bool {
	isClaimed := func(p report.Pool) bool {
		return slices.Contains(claimed, grant.DRAPool(n.Name, p.Resource)) && n.overlaps(p.Resource)
	}
	hasUnknownClaim := n.mayHideAdapters() && len(pod.Spec.ResourceClaims) > 0
	return len(containersWith(pod, n.overlaps)) > 0 || hasUnknownClaim || slices.ContainsFunc(n.report.Pools, isClaimed)
}

// overlaps reports whether a resource can give one of the adapters that are tested.
func (n *testNode) overlaps(resource string) bool {
	if slices.ContainsFunc(n.requests, func(r poolRequest) bool { return r.resource == resource }) {
		return true
	}
	p := n.pool(resource)
	if !p.Offered || len(n.adapters) == 0 { // no report tells, so any pool of the usual prefix may
		return strings.HasPrefix(resource, config.DefaultPrefix+"/")
	}
	isTested := func(member report.Verdict) bool {
		return slices.ContainsFunc(n.adapters, func(a adapter) bool { return a.name == member.Device })
	}
	return slices.ContainsFunc(p.Members, isTested)
}

// claimedPools returns the names of the plugin's pools of DRA from which each pod has a device.
func (r *testRun) claimedPools(ctx context.Context, namespace string) (map[types.UID][]string, error) {
	servesDRA := func(n *testNode) bool {
		return slices.ContainsFunc(n.report.Pools, func(p report.Pool) bool { return p.ClaimableDevices != nil })
	}
	pools := map[types.UID][]string{}
	if !slices.ContainsFunc(r.nodes, servesDRA) {
		return pools, nil
	}
	err := r.eachClaim(ctx, namespace, func(claim *resourcev1.ResourceClaim) {
		if claim.Status.Allocation == nil {
			return
		}
		for _, device := range claim.Status.Allocation.Devices.Results {
			for _, user := range claim.Status.ReservedFor {
				if device.Driver == grant.DRADriver {
					pools[user.UID] = append(pools[user.UID], device.Pool)
				}
			}
		}
	})
	return pools, err
}
