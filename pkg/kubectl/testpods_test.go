package kubectl

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestThePodsGoOnCordonedNodesAndDoNotStopADrain(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.Nodes[0].Spec.Taints = []corev1.Taint{
		{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoExecute}, {Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule},
	}
	f.test("--annotation", "networks=a,b=c").expect(0)
	pod := f.created["n1"]
	want := []corev1.Toleration{
		{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
		{Key: "gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute},
	}
	if !slices.Equal(pod.Spec.Tolerations, want) || !slices.Equal(f.created["n2"].Spec.Tolerations, want[:1]) {
		t.Errorf("the tolerations are %v", pod.Spec.Tolerations)
	}
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.UID != f.ConfigMaps[1].UID || f.ConfigMaps[1].OwnerReferences[0].Kind != "Job" {
		t.Errorf("the pod's controller is %v", owner)
	}
	if *pod.Spec.ActiveDeadlineSeconds < 300 || len(pod.Spec.Volumes) > 0 || pod.Spec.HostNetwork || !*pod.Spec.Containers[0].SecurityContext.RunAsNonRoot {
		t.Errorf("the pod has the spec %v", pod.Spec)
	}
	expectEqual(t, pod.Spec.Containers[0].Image+" "+pod.Annotations["networks"], "example.com/test:9 a,b=c")
}

func TestThePodsCanHaveTheRightsOfAJob(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.test("--ipc-lock", "--host-network", "--image", "other").expect(0)
	spec := f.created["n1"].Spec
	security := spec.Containers[0].SecurityContext
	if !spec.HostNetwork || *security.RunAsUser != 0 || security.RunAsNonRoot != nil || security.Capabilities.Add[0] != "IPC_LOCK" || spec.Containers[0].Image != "other" {
		t.Errorf("the pod has the spec %v", spec)
	}
}

func expectOneErrorLine(t *testing.T, r result, want string) {
	t.Helper()
	r.expect(2, want)
	if lines := strings.Split(strings.TrimSpace(r.stderr), "\n"); r.stdout != "" || len(lines) != 2 || !strings.HasPrefix(lines[1], "error: ") {
		t.Errorf("want the announcement and one error, and got:\n%s", r.text())
	}
}

func TestARefusedPodGivesOneLine(t *testing.T) {
	f := newFabricFixture(t, 3)
	for refusal, want := range map[string]string{
		"exceeded quota: small":             "a quota of the namespace default does not allow the test's pods",
		`violates PodSecurity "restricted"`: "the Pod Security level of the namespace default does not allow the test's pods",
		"a policy says no":                  "the namespace default does not allow the test's pods: a policy says no",
	} {
		f.Admit = func(pod *corev1.Pod) error {
			if strings.HasSuffix(pod.Name, "-0") {
				return f.admit(pod)
			}
			return errors.New(refusal)
		}
		expectOneErrorLine(t, f.test(), want)
	}
}

func TestAMissingRightOfTestIsNamed(t *testing.T) {
	f := newFabricFixture(t, 2)
	for _, resource := range []string{"jobs", "configmaps", "pods/exec"} {
		f.forbid(resource)
		expectOneErrorLine(t, f.test(), "you lack the right to create "+resource+" in the namespace default")
	}
	f.forbid("nodes", "pods")
	f.test().expect(2, "you lack the right to list nodes")
}

func TestAnImageThatCannotBePulledGivesOneLine(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.onPod = waitWith("ErrImagePull", "not found\nin any registry")
	expectOneErrorLine(t, f.test(), "the image example.com/test:9 cannot be pulled: build the image with \"make test-image\", push it to your registry, and name it with --image (ErrImagePull: not found)")

	f.onPod = onlyOn("n1", f.onPod)
	f.test().expect(2, "untested - n1 the test's image cannot be pulled", "2 passed")
}

func TestAnotherImageGivesOneLine(t *testing.T) {
	f := newFabricFixture(t, 2)
	for _, f.onPod = range []func(*corev1.Pod){
		waitWith("CreateContainerConfigError", "container has runAsNonRoot and image will run as root"),
		func(pod *corev1.Pod) {
			ended := &corev1.ContainerStateTerminated{Reason: "StartError", Message: "stat " + testProgram + ": no such file or directory"}
			pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: ended}
		},
	} {
		expectOneErrorLine(t, f.test(), "the image example.com/test:9 was not built for this test")
	}
}

func TestAPodThatDoesNotStartIsUntestedWithTheReason(t *testing.T) {
	for want, change := range map[string]func(*corev1.Pod){
		"its pod does not run: the container test cannot start: CreateContainerError: no hook": waitWith("CreateContainerError", "no hook"),
		"its pod has not started within 2s: FailedCreatePodSandBox: no network":                waitWith("ContainerCreating", ""),
		"its pod does not run: the pod has failed with UnexpectedAdmissionError": func(pod *corev1.Pod) {
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "UnexpectedAdmissionError"}
		},
		"its pod was deleted": func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) },
	} {
		t.Run(want, func(t *testing.T) {
			f := newFabricFixture(t, 3)
			f.onPod = onlyOn("n1", func(pod *corev1.Pod) {
				change(pod)
				f.Events = append(f.Events, &corev1.Event{
					ObjectMeta: pod.ObjectMeta, InvolvedObject: corev1.ObjectReference{UID: pod.UID},
					Type: corev1.EventTypeWarning, Reason: "FailedCreatePodSandBox", Message: "no network",
				})
			})
			f.test("--start-timeout", "2s").expect(2, "untested - n1 "+want, "2 passed")
		})
	}
}

func TestAnUnschedulablePodGetsAMoment(t *testing.T) {
	pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "Too many pods. preemption: none"},
	}}}
	var n testNode
	n.follow(pod, false)
	expectEqual(t, n.Untested, "")
	n.follow(pod, true)
	expectEqual(t, n.Untested, "its pod cannot be scheduled: Too many pods.")
}

func TestACPULimitOfTheNamespaceIsNamed(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.onPod = func(pod *corev1.Pod) {
		pod.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("500m")
	}
	f.test().expect(0, "a CPU limit of 500m")
}

func TestAScheduledPodMayTakeLongToStart(t *testing.T) {
	pod := &corev1.Pod{Status: corev1.PodStatus{
		Phase:      corev1.PodPending,
		Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}},
	}}
	var n testNode
	n.follow(pod, true)
	expectEqual(t, n.Untested, "")
}
