//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

const gpuDriver = "gpu.nvidia.com"

// ownRoots returns n adapters, each on a PCIe root of its own. The first half is on NUMA node 0.
func ownRoots(n int) []fakehost.Adapter {
	adapters := fakehost.GPUNode(n)
	for i := range adapters {
		adapters[i].PCI = fmt.Sprintf("0000:%x0:01.0/0000:%[1]x1:00.0", i+1)
	}
	return adapters
}

// A gpuPlugin stands in for NVIDIA's DRA driver. It prepares every claim with nothing.
type gpuPlugin struct {
	registration.UnimplementedRegistrationServer
	draapi.UnimplementedDRAPluginServer
}

func startGPUDriver(t *testing.T) {
	t.Helper()
	const socket = "/var/lib/kubelet/plugins_registry/gpu.sock"
	l, err := kubelet.Listen(socket)
	must(t, err)
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, gpuPlugin{})
	draapi.RegisterDRAPluginServer(server, gpuPlugin{})
	go func() { _ = server.Serve(l) }()
	run(t, fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: %s}, spec: {selectors: [{cel: {expression: 'device.driver == "%[1]s"'}}]}}`,
		gpuDriver), "kubectl", "apply", "--filename", "-")
	t.Cleanup(func() {
		kubectl(t, "delete", "pods,resourceclaimtemplates", "--all") // while their driver is there
		server.Stop()
		must(t, os.Remove(socket))
	})
}

// publishGPUs offers gpu-0 to gpu-7, each on the root of the adapter whose number rootOf gives.
func publishGPUs(t *testing.T, rootOf func(gpu int) int) {
	t.Helper()
	var devices []string
	for i := range 8 {
		devices = append(devices, fmt.Sprintf(`{name: gpu-%d, attributes: {resource.kubernetes.io/pcieRoot: {string: "pci0000:%x0"},
  resource.kubernetes.io/numaNode: {int: %d}}}`, i, rootOf(i)+1, i/4))
	}
	run(t, fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: gpus}, spec: {driver: %s, nodeName: node,
  pool: {name: gpus, generation: 1, resourceSliceCount: 1}, devices: [%s]}}`, gpuDriver, strings.Join(devices, ",")), "kubectl", "apply", "--filename", "-")
}

func (gpuPlugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.DRAPlugin, Name: gpuDriver, SupportedVersions: []string{draapi.DRAPluginService}}, nil
}

func (gpuPlugin) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (gpuPlugin) NodePrepareResources(_ context.Context, request *draapi.NodePrepareResourcesRequest) (*draapi.NodePrepareResourcesResponse, error) {
	response := &draapi.NodePrepareResourcesResponse{Claims: map[string]*draapi.NodePrepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		response.Claims[claim.GetUid()] = &draapi.NodePrepareResourceResponse{}
	}
	return response, nil
}

func (gpuPlugin) NodeUnprepareResources(_ context.Context, request *draapi.NodeUnprepareResourcesRequest) (*draapi.NodeUnprepareResourcesResponse, error) {
	response := &draapi.NodeUnprepareResourcesResponse{Claims: map[string]*draapi.NodeUnprepareResourceResponse{}}
	for _, claim := range request.GetClaims() {
		response.Claims[claim.GetUid()] = &draapi.NodeUnprepareResourceResponse{}
	}
	return response, nil
}

// addSickNode makes a Node with no kubelet. It has copies of the slices of ours, with all 8 GPUs and only 3 adapters.
func addSickNode(t *testing.T) {
	t.Helper()
	var list resourceapi.ResourceSliceList
	must(t, json.Unmarshal([]byte(kubectl(t, "get", "resourceslices", "--output", "json")), &list))
	run(t, `{apiVersion: v1, kind: Node, metadata: {name: sick}, status: {allocatable: {cpu: "8", memory: 8Gi, pods: "10"}, capacity: {cpu: "8", memory: 8Gi, pods: "10"}}}`,
		"kubectl", "create", "--filename", "-")
	t.Cleanup(func() {
		kubectl(t, "delete", "resourceslices", "--field-selector", "spec.nodeName=sick")
		kubectl(t, "delete", "node/sick")
	})
	for _, slice := range list.Items {
		slice.ObjectMeta, slice.Spec.NodeName, slice.Spec.Pool.Name = metav1.ObjectMeta{GenerateName: "sick-"}, new("sick"), "sick"
		if slice.Spec.Driver != gpuDriver {
			slice.Spec.Devices = slice.Spec.Devices[:3]
		}
		manifest, err := json.Marshal(slice)
		must(t, err)
		run(t, string(manifest), "kubectl", "create", "--filename", "-")
	}
}
