package kubectl

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

// A fabricFixture is a fixture whose nodes n1 and so on have two rails, and on which the pods of a test start at once.
type fabricFixture struct {
	*fixture
	fabric *fabric.Fabric
	pods   *fabric.Pods
	// onPod, if set, changes each pod that has been started.
	onPod func(*corev1.Pod)
	// onStep, if set, can answer in place of a node's test pod.
	onStep func(node, step string) (output kubeapi.Output, hasAnswered bool)

	mu       sync.Mutex
	created  map[string]*corev1.Pod // by node
	requests []fabrictest.Request
	// readings counts how often each plugin's counters were read. symbol_error of n1's mlx5_1 rises with that.
	readings map[string]uint64
}

func newFabricFixture(t *testing.T, nodes int) *fabricFixture {
	t.Helper()
	f := &fabricFixture{
		fixture: newFixture(t, nodes), fabric: fabric.New(nodes, 2, rdma.InfiniBand, 1),
		created: map[string]*corev1.Pod{}, readings: map[string]uint64{},
	}
	for i := range f.fabric.Nodes {
		n := &f.fabric.Nodes[i]
		n.Name = fmt.Sprint("n", i+1)
		for j := range n.Ports {
			n.Ports[j].Pool, n.Ports[j].PCIAddress = "rdma/ib", f.reports["plugin-n1"].Devices[j].PCIAddress
		}
	}
	f.pods = f.fabric.NewPods()
	f.Admit, f.Exec = f.admit, f.exec
	return f
}

func (f *fabricFixture) admit(pod *corev1.Pod) error {
	_ = f.pods.Start(pod)
	f.mu.Lock()
	f.created[pod.Spec.NodeName] = pod.DeepCopy()
	f.mu.Unlock()
	if f.onPod != nil {
		f.onPod(pod)
	}
	return nil
}

func (f *fabricFixture) exec(ctx context.Context, pod string, command []string) kubeapi.Output {
	if !slices.Contains(command, fabrictest.AgentCommand) || f.outputs[pod] != nil {
		return f.fixture.exec(ctx, pod, command)
	}
	step, request := fabric.RequestIn(command)
	if step == fabrictest.StepCounters {
		return f.counters(pod, request)
	}
	f.mu.Lock()
	f.requests = append(f.requests, request)
	f.mu.Unlock()
	if f.onStep != nil {
		if output, hasAnswered := f.onStep(f.pods.NodeOf(pod), step); hasAnswered {
			return output
		}
	}
	return f.pods.Answer(pod, command)
}

func (f *fabricFixture) counters(plugin string, request fabrictest.Request) kubeapi.Output {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readings[plugin]++
	var reply fabrictest.Reply
	for _, port := range request.Ports {
		counters := fabrictest.Counters{"symbol_error": 7}
		if port == portOf("n1", "mlx5_1") && f.fabric.Faults[port] != "" {
			counters["symbol_error"] += f.readings[plugin]
		}
		reply.Counters = append(reply.Counters, counters)
	}
	return fabric.Print(reply)
}

func portOf(node, device string) fabrictest.Subject {
	return fabrictest.Subject{Node: node, Device: device, Port: 1}
}

// test runs the command for rdma/ib, and checks that it leaves no pod and no Job.
func (f *fabricFixture) test(args ...string) result {
	f.t.Helper()
	r := f.run(append([]string{"test", "--pool", "rdma/ib"}, args...)...)
	f.expectNothingLeft()
	return r
}

func (f *fabricFixture) expectNothingLeft() {
	f.t.Helper()
	f.Change(func() {
		isOfTest := func(pod *corev1.Pod) bool { return pod.Labels[runLabel] != "" && pod.Namespace == "default" }
		if slices.ContainsFunc(f.Pods, isOfTest) || len(f.Jobs) > 0 {
			f.t.Errorf("the test has left a pod, or %d Jobs", len(f.Jobs))
		}
	})
}

// expectPodsOn checks on which nodes the test has created pods.
func (f *fabricFixture) expectPodsOn(nodes ...string) {
	f.t.Helper()
	if got := slices.Sorted(maps.Keys(f.created)); !slices.Equal(got, nodes) {
		f.t.Errorf("the test has pods on %q, want %q", got, nodes)
	}
}

func waitWith(reason, message string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodPending
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
}

// onlyOn limits a change to the pod of one node.
func onlyOn(node string, change func(*corev1.Pod)) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		if pod.Spec.NodeName == node {
			change(pod)
		}
	}
}
