package dra

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/kubeapi"
)

// upgradeInterval is how often a cluster without sharing is asked again.
const upgradeInterval = 5 * time.Minute

// awaitSharing returns a client once the API server is known to share devices, or nil when ctx ends.
func (f *FrontEnd) awaitSharing(ctx context.Context, changed func()) (_ kubernetes.Interface, disconnect func()) {
	failures := journal.New(f.Log)
	var backoff kubeapi.Backoff
	for {
		client, disconnect, refusal, err := f.connect(ctx)
		if err == nil && refusal != f.Refusal() {
			f.refusal.Set(refusal)
			changed()
		}
		wait := kubeapi.Jitter(upgradeInterval)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			failures.Set(kubeapi.Failure("DRA", "cannot serve DRA yet; will keep trying", advise(err)))
			wait = backoff.Next()
		case refusal != "":
			failures.Set(journal.Entry{Subject: "DRA", Level: slog.LevelWarn, Message: "publishing no ResourceSlice: " + refusal})
		default:
			failures.Set()
			return client, disconnect
		}
		disconnect()
		select {
		case <-ctx.Done():
			return nil, func() {}
		case <-time.After(wait):
		}
	}
}

func (f *FrontEnd) connect(ctx context.Context) (client kubernetes.Interface, disconnect func(), refusal string, err error) {
	config, disconnect, err := kubeapi.Config(f.NodeName, f.Kubeconfig)
	if err != nil {
		return nil, func() {}, "", err
	}
	config.ContentType = "application/json"
	config.QPS = -1 // a limit would delay pods, and retries have their own backoff
	if client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, disconnect, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, kubeapi.Timeout)
	defer cancel()
	refusal, err = f.refusalOf(ctx, client)
	return client, disconnect, refusal, err
}

// refusalOf asks before anything is written. Without the gate the API server
// drops the sharing fields silently, and each adapter would serve one pod.
func (f *FrontEnd) refusalOf(ctx context.Context, client kubernetes.Interface) (string, error) {
	const needs = "shared devices need Kubernetes 1.36, or 1.35 with the feature gate DRAConsumableCapacity"
	var info apiversion.Info
	data, err := client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	if err != nil {
		return "", err
	}
	// On 1.34 with the gate, a claim for two devices can crash the scheduler.
	if v, err := version.ParseGeneric(info.GitVersion); err != nil || v.LessThan(version.MajorMinor(1, 35)) {
		return fmt.Sprintf("%s, and this cluster is %s", needs, info.GitVersion), nil //nolint:nilerr // A version that cannot be read is refused.
	}
	trial, err := client.ResourceV1().ResourceSlices().Create(ctx, &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: Driver + "-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver: Driver, NodeName: &f.NodeName, Pool: resourceapi.ResourcePool{Name: "trial", ResourceSliceCount: 1},
			Devices: []resourceapi.Device{sharedDevice("trial", 1, nil)},
		},
	}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case apierrors.IsNotFound(err):
		return needs + ", and this cluster does not serve resource.k8s.io/v1", nil
	case err != nil:
		return "", err
	case len(trial.Spec.Devices) == 0 || trial.Spec.Devices[0].AllowMultipleAllocations == nil:
		return needs + ", and this cluster has that gate off", nil
	}
	return "", nil
}

func advise(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: grant what the dra component, or the chart's dra.enabled, grants", err)
	}
	return err
}
