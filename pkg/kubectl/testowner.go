package kubectl

// This file makes the owners of a test's pods, so that the cluster removes those even after kill -9.
//
//	Job ─> ConfigMap ─> pods, and the templates of their claims
//
// The Job is only a timer. It needs no pod, so it is complete at once. When its time to live has passed, the cluster
// deletes it and all that it owns. The test keeps raising that time. (Kubernetes 1.23 would not notice a raised deadline.)
//
// The pods need a controller, since "kubectl drain" stops at a pod without one. The Job cannot be
// that controller, since it would disown the pods. So a ConfigMap stands between them.

import (
	"context"
	"fmt"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// runLabel has the name of the run, on each of its objects.
	runLabel = "k8s-rdma-shared-dp/test"
	// nameLabel is the same for all runs, so that a NetworkPolicy can choose their pods.
	nameLabel, nameLabelValue = "app.kubernetes.io/name", "k8s-rdma-shared-dp-test"

	// lease is how long the objects outlive the test's last sign of life.
	lease         = time.Minute
	renewInterval = lease / 6
)

// metadata returns that of one of the run's objects.
func (r *testRun) metadata(name string, owners ...metav1.OwnerReference) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{runLabel: r.name, nameLabel: nameLabelValue}, OwnerReferences: owners}
}

// createOwners returns the owner for the pods, and keeps it alive until stop is called. Call stop even after an error.
func (r *testRun) createOwners(ctx context.Context) (owner metav1.OwnerReference, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	stop = func() {
		cancel()
		renewing.Wait()
	}

	start := time.Now()
	job, err := r.batch.Jobs(r.namespace).Create(ctx, &batchv1.Job{
		ObjectMeta: r.metadata(r.name),
		Spec: batchv1.JobSpec{
			Completions:             new(int32(0)),
			Parallelism:             new(int32(0)),
			TTLSecondsAfterFinished: new(int32(lease.Seconds())),
			Template:                corev1.PodTemplateSpec{Spec: r.podSpec()}, // policies check it, although it never runs
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return owner, stop, r.refusal("jobs", err)
	}
	if err := r.renew(ctx, start); err != nil { // a missing right should show now, and not in the middle of the test
		return owner, stop, needing(right{verb: "patch", resource: "jobs", namespace: r.namespace}, err)
	}
	renewing.Go(func() {
		for sleep(ctx, renewInterval) {
			_ = r.renew(ctx, start) // if that keeps failing, the pods go, and their nodes are untested
		}
	})

	ofJob := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID}
	configMap, err := r.core.ConfigMaps(r.namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: r.metadata(r.name, ofJob)}, metav1.CreateOptions{})
	if err != nil {
		return owner, stop, r.refusal("configmaps", err)
	}
	return metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: configMap.Name, UID: configMap.UID, Controller: new(true)}, stop, nil
}

// renew raises the Job's time to live, which counts from the Job's start.
func (r *testRun) renew(ctx context.Context, start time.Time) error {
	patch := fmt.Appendf(nil, `{"spec": {"ttlSecondsAfterFinished": %.0f}}`, (time.Since(start) + lease).Seconds())
	_, err := r.batch.Jobs(r.namespace).Patch(ctx, r.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// sleep reports false if the context has ended meanwhile.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// cleanUp removes all that the run has created, also after an interrupt.
func (r *testRun) cleanUp(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	err := r.batch.Jobs(r.namespace).Delete(ctx, r.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	hasPods := r.nodesWithPods()
	if err != nil && !apierrors.IsNotFound(err) && len(hasPods) > 0 {
		fmt.Fprint(r.messages, safeLines(fmt.Sprintf("The cluster removes the test's pods in a minute. They could not be deleted now: %v", err)))
		return
	}
	r.deletePods(ctx, r.messages, hasPods)
}
