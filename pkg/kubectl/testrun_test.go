package kubectl

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

var noAnswer = kubeapi.Output{Stderr: "the connection is refused", ExitCode: 1}

func TestANodeThatDiesIsNeverPassedAndBlamesNoPartner(t *testing.T) {
	// The node answers so many execs. The first asks for its ports, the next two are its transfers, and the last confirms it.
	for _, execs := range []int64{1, 2, 3} {
		t.Run("", func(t *testing.T) {
			f := newFabricFixture(t, 4)
			var answered atomic.Int64
			f.onStep = func(node, _ string) (kubeapi.Output, bool) { return noAnswer, node == "n2" && answered.Add(1) > execs }
			f.test().expect(2, "untested - n2 its pod has stopped answering", "4 nodes: 3 passed, 1 untested.")
		})
	}
}

func TestADrainedNodeIsUntested(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.onStep = func(node, step string) (kubeapi.Output, bool) {
		if node == "n2" && step == fabrictest.StepTransfer {
			f.Change(func() {
				f.Pods = slices.DeleteFunc(f.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "n2" && pod.Labels[runLabel] != "" })
			})
		}
		return kubeapi.Output{}, false
	}
	f.test().expect(2, "untested - n2 its pod was deleted, for example by a drain", "2 passed")
}

func TestAnExecThatFailsNowAndThenIsRepeated(t *testing.T) {
	f := newFabricFixture(t, 3)
	var ports, transfers atomic.Int64
	f.onStep = func(node, step string) (kubeapi.Output, bool) {
		switch {
		case node == "n1" && step == fabrictest.StepPorts:
			return noAnswer, ports.Add(1) == 1
		case node == "n2" && step == fabrictest.StepTransfer:
			return fabric.Print(fabrictest.Reply{}), transfers.Add(1) < mostFailedExecs
		}
		return kubeapi.Output{}, false
	}
	f.test().expect(0, "3 passed.")

	transfers.Store(-1)
	f.test().expect(2, "untested - n2 its pod fails again and again: its answer cannot be read")
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	f := newFabricFixture(t, 3)
	ctx, interrupt := context.WithCancel(t.Context())
	var job batchv1.JobSpec
	f.onStep = func(_, step string) (kubeapi.Output, bool) {
		if step == fabrictest.StepTransfer {
			f.Change(func() {
				if ctx.Err() == nil {
					job = f.Jobs[0].Spec
				}
				interrupt()
			})
		}
		return kubeapi.Output{Hangs: true}, step == fabrictest.StepTransfer
	}
	r := runProgram(ctx, t, "kubectl-rdma", "--kubeconfig", f.kubeconfig, "test", "--pool", "ib")
	expectOneErrorLine(t, r, "error: interrupted")
	f.expectNothingLeft()
	if *job.Completions != 0 || *job.Parallelism != 0 || *job.TTLSecondsAfterFinished < 60 {
		t.Errorf("the Job had the spec %v", job)
	}
}

func TestTheJobLivesAsLongAsTheTest(t *testing.T) {
	f := newFabricFixture(t, 2)
	a := newApp(genericiooptions.NewTestIOStreamsDiscard(), "")
	a.kubeFlags.KubeConfig = &f.kubeconfig
	c, err := a.connect()
	rig.Must(t, err)
	run := newTestRun(c, testFlags{}, a.ErrOut)
	_, stop, err := run.createOwners(t.Context())
	stop()
	rig.Must(t, errors.Join(err, run.renew(t.Context(), time.Now().Add(-time.Hour))))
	if seconds := *f.Jobs[0].Spec.TTLSecondsAfterFinished; seconds < 3660 {
		t.Errorf("after an hour, its time to live is %d s", seconds)
	}
}

func TestAJobThatCannotBeDeletedIsLeftToTheCluster(t *testing.T) {
	f := newFabricFixture(t, 2)
	var hasStarted atomic.Bool
	f.onPod = func(*corev1.Pod) { hasStarted.Store(true) }
	f.Allows = func(resource, _ string) bool { return resource != "jobs" || !hasStarted.Load() }
	f.run("test", "--pool", "ib").expect(0, "The cluster removes the test's pods in a minute.")
}

func TestOneFailedListDoesNotEndTheTest(t *testing.T) {
	f := newFabricFixture(t, 2)
	var failures atomic.Int64
	f.onStep = func(node, step string) (kubeapi.Output, bool) {
		if node == "n1" && step == fabrictest.StepTransfer {
			failures.Store(2)
		}
		return kubeapi.Output{}, false
	}
	f.Allows = func(resource, _ string) bool { return resource != "pods" || failures.Add(-1) < 0 }
	f.test().expect(0)
}

func TestANodeThatLeavesGivesItsSlotsBackAtOnce(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.onPod = onlyOn("n1", waitWith("CreateContainerError", "no hook"))
	f.onStep = func(_, step string) (kubeapi.Output, bool) {
		f.Change(func() {
			isLeft := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "n1" && pod.Labels[runLabel] != "" }
			if step == fabrictest.StepTransfer && slices.ContainsFunc(f.Pods, isLeft) {
				t.Error("its pod is there during the transfers")
			}
		})
		return kubeapi.Output{}, false
	}
	f.test("--start-timeout", "1ns").expect(2, "2 passed, 1 untested.")
}
