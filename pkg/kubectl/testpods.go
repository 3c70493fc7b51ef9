package kubectl

// This file creates the pods of a test, and follows them.

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const (
	pollInterval = time.Second
	// schedulerGrace is how long a pod may be unschedulable. The scheduler can be a moment behind the nodes and the claims.
	schedulerGrace = 10 * time.Second
)

// createPods creates a pod for each node that takes part. It stops at the first that the cluster refuses.
func (r *testRun) createPods(ctx context.Context, owner metav1.OwnerReference) error {
	nodes := r.activeNodes()
	for _, pool := range claimedPoolsOf(nodes) {
		if _, err := r.resource.ResourceClaimTemplates(r.namespace).Create(ctx, r.templateFor(pool, owner), metav1.CreateOptions{}); err != nil {
			return r.refusal("resourceclaimtemplates", err)
		}
	}

	// This deadline matters only if the cluster does not run the Job's timer.
	lifetime := r.startTimeout + time.Duration(r.MostBatches(r.batches()))*(r.transferRequest().Limit()+r.timeout)
	creating, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	inParallel(creating, r.messages, "Creating pods", len(nodes), func(i int) {
		nodes[i].pod = fmt.Sprint(r.name, "-", i)
		// Two API servers that count against one quota can get in each other's way.
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, err := r.core.Pods(r.namespace).Create(ctx, r.podFor(nodes[i], owner, lifetime), metav1.CreateOptions{})
			return err
		})
		if err != nil {
			stop(r.refusal("pods", err))
		}
	})
	return context.Cause(creating)
}

// claimedPoolsOf returns the pools that any of the nodes gives through a claim.
func claimedPoolsOf(nodes []*testNode) []string {
	var pools []string
	for _, n := range nodes {
		for _, request := range n.requests {
			if request.isClaim && !slices.Contains(pools, request.resource) {
				pools = append(pools, request.resource)
			}
		}
	}
	return pools
}

// refusal returns one line for an object that the API server has not created. Its own message starts with the object's random name.
func (r *testRun) refusal(resource string, err error) error {
	_, cause, _ := strings.Cut(err.Error(), "is forbidden: ")
	switch {
	case !apierrors.IsForbidden(err):
		return fmt.Errorf("the test's %s cannot be created in the namespace %s: %w", resource, r.namespace, err)
	case strings.Contains(cause, "cannot create resource"):
		return right{verb: "create", resource: resource, namespace: r.namespace}
	case strings.Contains(cause, "quota"):
		return fmt.Errorf("a quota of the namespace %s does not allow the test's %s: choose another namespace with -n, or fewer nodes with -l (%s)",
			r.namespace, resource, cause)
	case strings.Contains(cause, "violates PodSecurity"):
		return fmt.Errorf("the Pod Security level of the namespace %s does not allow the test's pods: choose another namespace with -n (%s)",
			r.namespace, cause)
	}
	return fmt.Errorf("the namespace %s does not allow the test's %s: %s", r.namespace, resource, cmp.Or(cause, err.Error()))
}

// persist makes a call up to three times, so that a restart of one API server does not end a long test.
func persist(ctx context.Context, call func() error) error {
	const tries = 3
	err := call()
	for try := 1; try < tries && err != nil && sleep(ctx, pollInterval); try++ {
		err = call()
	}
	return err
}

// deletePods deletes the pods of some nodes. The garbage collector would need a minute for 1,000, but it removes each that this misses.
func (r *testRun) deletePods(ctx context.Context, progress io.Writer, nodes []*testNode) {
	inParallel(ctx, progress, "Deleting pods", len(nodes), func(i int) {
		if err := r.core.Pods(r.namespace).Delete(ctx, nodes[i].pod, metav1.DeleteOptions{}); err == nil || apierrors.IsNotFound(err) {
			nodes[i].pod = ""
		}
	})
}

// listPods returns the run's pods by their names.
func (r *testRun) listPods(ctx context.Context) (map[string]*corev1.Pod, error) {
	pods := map[string]*corev1.Pod{}
	err := r.eachPod(ctx, r.namespace, metav1.ListOptions{LabelSelector: runLabel + "=" + r.name}, func(pod *corev1.Pod) { pods[pod.Name] = pod })
	if err != nil {
		return nil, fmt.Errorf("list the test's pods: %w", err)
	}
	return pods, nil
}

// awaitPods returns once each pod runs, or its node has left the test.
func (r *testRun) awaitPods(ctx context.Context) error {
	start := time.Now()
	isStarting := func(n *testNode) bool { return n.Untested == "" && !n.podIP.IsValid() }
	var pods map[string]*corev1.Pod
	for isInTime := true; isInTime && slices.ContainsFunc(r.nodes, isStarting); isInTime = time.Since(start) < r.startTimeout {
		if !sleep(ctx, pollInterval) {
			return ctx.Err()
		}
		err := persist(ctx, func() (err error) {
			pods, err = r.listPods(ctx)
			return err
		})
		if err != nil {
			return err
		}
		for _, n := range r.activeNodes() {
			n.follow(pods[n.pod], time.Since(start) > schedulerGrace)
		}
	}

	late := slices.DeleteFunc(slices.Clone(r.nodes), func(n *testNode) bool { return !isStarting(n) })
	inParallel(ctx, r.messages, "Reading Events", len(late), func(i int) {
		late[i].leave("its pod has not started within %s: %s", r.startTimeout, r.whyLate(ctx, pods[late[i].pod]))
	})
	r.notes = append(r.notes, notesOnLimits(pods)...)
	if len(r.activeNodes()) == 0 {
		return r.imageError(pods)
	}
	return nil
}

// follow takes the state of the node's pod, which is nil if the pod is gone.
func (n *testNode) follow(pod *corev1.Pod, isPastGrace bool) {
	if pod == nil || pod.DeletionTimestamp != nil {
		n.leave("its pod was deleted, for example by a drain")
		return
	}
	status := statusOf(pod, testContainer)
	findings := examineContainers(pod)
	if hasEnded(pod) {
		findings = examineEnded(pod)
	}
	imageProblem, _ := examineImage(pod)
	switch {
	case imageProblem != "":
		n.leave("the test's image %s", imageProblem)
	case hasEnded(pod) || hasLevel(findings, levelFailure):
		n.leave("its pod does not run: %s", findings[0].Text)
	case status.State.Running != nil:
		n.podIP, _ = netip.ParseAddr(pod.Status.PodIP) // the address can come a moment later
	case isPastGrace:
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
				message, _, _ := strings.Cut(c.Message, " preemption:")
				n.leave("its pod cannot be scheduled: %s", message)
			}
		}
	}
}

// examineImage tells what is wrong with a pod's image, and what kubelet says of that. Both are empty if nothing is.
func examineImage(pod *corev1.Pod) (problem, detail string) {
	var reason, message string
	if state := statusOf(pod, testContainer).State; state.Waiting != nil {
		reason, message = state.Waiting.Reason, state.Waiting.Message
	} else if state.Terminated != nil {
		reason, message = state.Terminated.Reason, state.Terminated.Message
	}
	detail = describeState(reason, firstLine([]byte(message)))
	switch {
	case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}, reason):
		return "cannot be pulled", detail
	case strings.Contains(message, "runAsNonRoot") || strings.Contains(message, testProgram+": no such file"):
		return "was not built for this test", detail
	}
	return "", ""
}

// imageError returns nil unless a pod's image is wrong.
func (r *testRun) imageError(pods map[string]*corev1.Pod) error {
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		if problem, detail := examineImage(pods[name]); problem != "" {
			return fmt.Errorf(`the image %s %s: build the image with "make test-image", push it to your registry, and name it with --image (%s)`, r.image, problem, detail)
		}
	}
	return nil
}

// whyLate returns a pod's newest failure. While kubelet prepares a claim or the pod's network, only an Event tells why that fails.
func (r *testRun) whyLate(ctx context.Context, pod *corev1.Pod) string {
	events, _ := r.eventsOf(ctx, pod)
	isFailure := func(e corev1.Event) bool { return strings.HasPrefix(e.Reason, "Failed") }
	if i := slices.IndexFunc(events, isFailure); i >= 0 {
		return describeState(events[i].Reason, firstLine([]byte(events[i].Message)))
	}
	return "increase --start-timeout"
}

// notesOnLimits tells of a limit that the cluster has added to the pods. Each sender needs a whole CPU.
func notesOnLimits(pods map[string]*corev1.Pod) []string {
	for _, pod := range pods {
		for _, c := range pod.Spec.Containers {
			if limit := c.Resources.Limits.Cpu(); c.Name == testContainer && !limit.IsZero() {
				return []string{fmt.Sprintf("The namespace has given the pods a CPU limit of %s, which can lower the rates.", limit)}
			}
		}
	}
	return nil
}
