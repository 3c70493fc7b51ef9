package dra

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// upgradeInterval is how often a cluster without sharing is asked again.
const upgradeInterval = 5 * time.Minute

// awaitSharing returns a client once the API server is known to share devices, or nil when ctx ends.
func (f *FrontEnd) awaitSharing(ctx context.Context, changed func()) kubernetes.Interface {
	retry := node.NewRetry(f.log, "DRA", "cannot serve DRA yet")
	for {
		client, unsupported, err := f.connect(ctx)
		if err != nil {
			retry.FailedUnlessStopped(ctx, node.Advise(err, rights))
			if !wake.Sleep(ctx, retry.Pause()) {
				return nil
			}
			continue
		}
		retry.Succeeded()
		if unsupported == "" {
			f.problem.Set(pool.Problem{})
			changed()
			return client
		}
		if unsupported != f.Problem().Fact {
			f.log.Warn("publishing no ResourceSlice: " + unsupported)
			f.problem.Set(pool.Problem{Cause: pool.NoDRA, Fact: unsupported})
			changed()
		}
		if !wake.Sleep(ctx, node.Jitter(upgradeInterval)) {
			return nil
		}
	}
}

// connect returns a client, and tells why the cluster cannot share devices, if that is so.
func (f *FrontEnd) connect(ctx context.Context) (client kubernetes.Interface, unsupported string, err error) {
	config, connections, err := f.node.Connect()
	if err != nil {
		return nil, "", err
	}
	client, err = kubernetes.NewForConfigAndClient(config, connections)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, node.Timeout)
	defer cancel()
	unsupported, err = f.checkSharing(ctx, client)
	return client, unsupported, err
}

// checkSharing tells why the cluster cannot share devices, or returns "". Without the feature gate, the API
// server drops the sharing fields silently, and each adapter would serve one pod.
func (f *FrontEnd) checkSharing(ctx context.Context, client kubernetes.Interface) (string, error) {
	const needs = "shared devices need Kubernetes 1.36, or 1.35 with the feature gate DRAConsumableCapacity"
	release, err := serverVersion(ctx, client)
	if err != nil {
		return "", err
	}
	if !isRecentEnough(release) {
		return fmt.Sprintf("%s, and this cluster is %s", needs, release), nil
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	trial, err := client.ResourceV1().ResourceSlices().Create(ctx, trialSlice(f.node.Name), dryRun)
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

// trialSlice returns a slice with one shared device, for a dry run.
func trialSlice(nodeName string) *resourceapi.ResourceSlice {
	return &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{GenerateName: grant.DRADriver + "-"},
		Spec: resourceapi.ResourceSliceSpec{
			Driver:   grant.DRADriver,
			NodeName: &nodeName,
			Pool:     resourceapi.ResourcePool{Name: "trial", ResourceSliceCount: 1},
			Devices:  []resourceapi.Device{sharedDevice("trial", 1, nil)},
		},
	}
}

// serverVersion returns a text such as v1.37.2. client-go's own function for that takes no context.
func serverVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	data, err := client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info apiversion.Info
	err = json.Unmarshal(data, &info)
	return info.GitVersion, err
}

// isRecentEnough reports whether a release is 1.35 or later.
// 1.34 has the feature gate too, but there a claim for two devices can crash the scheduler.
func isRecentEnough(release string) bool {
	parsed, err := version.ParseGeneric(release)
	return err == nil && parsed.AtLeast(version.MajorMinor(1, 35))
}

// rights is the fix for a request that is forbidden.
const rights = "the plugin needs the rights of the dra component, or of the chart's dra.enabled"
