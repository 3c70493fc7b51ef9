package kubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// client returns the newest client of a resource.
func (k *Kubelet) client(name string) (v1beta1.DevicePluginClient, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if conn := k.resource(name).conn; conn != nil {
		return v1beta1.NewDevicePluginClient(conn), nil
	}
	return nil, fmt.Errorf("%s is not registered", name)
}

// Allocate asks the plugin for these slots, for one container.
func (k *Kubelet) Allocate(name string, ids ...string) (*v1beta1.ContainerAllocateResponse, error) {
	client, err := k.client(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	response, err := client.Allocate(ctx, &v1beta1.AllocateRequest{
		ContainerRequests: []*v1beta1.ContainerAllocateRequest{{DevicesIds: ids}},
	})
	if err != nil {
		return nil, err
	}
	return response.GetContainerResponses()[0], nil
}

// Prefer asks the plugin which slots it would choose.
func (k *Kubelet) Prefer(name string, available, must []string, size int) ([]string, error) {
	client, err := k.client(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	response, err := client.GetPreferredAllocation(ctx, &v1beta1.PreferredAllocationRequest{
		ContainerRequests: []*v1beta1.ContainerPreferredAllocationRequest{
			{AvailableDeviceIDs: available, MustIncludeDeviceIDs: must, AllocationSize: int32(size)},
		},
	})
	if err != nil {
		return nil, err
	}
	return response.GetContainerResponses()[0].GetDeviceIDs(), nil
}

// Admit gives n free slots to the container "main" of a pod in the namespace "default".
func (k *Kubelet) Admit(pod, name string, n int) (response *v1beta1.ContainerAllocateResponse, err error) {
	k.mu.Lock()
	r := *k.resource(name)
	k.mu.Unlock()
	ids := slices.DeleteFunc(r.Healthy(), func(id string) bool { return slices.Contains(r.held, id) })
	if len(ids) < n {
		return nil, fmt.Errorf("%s has %d free slots, not %d", name, len(ids), n)
	}
	if r.Prefers {
		if ids, err = k.Prefer(name, ids, nil, n); err != nil {
			return nil, err
		}
	}
	if response, err = k.Allocate(name, ids[:n]...); err != nil {
		return nil, err
	}
	k.update(func() {
		k.resource(name).held = slices.Concat(r.held, ids[:n])
		k.checkpoint(pod, name, ids[:n], response)
		k.pods = append(k.pods, &podresources.PodResources{Name: pod, Namespace: "default", Containers: []*podresources.ContainerResources{
			{Name: "main", Devices: []*podresources.ContainerDevices{{ResourceName: name, DeviceIds: ids[:n]}}},
		}})
	})
	return response, nil
}

// StartContainer asks the plugin, as kubelet does before each start of an admitted pod's container.
func (k *Kubelet) StartContainer(pod string) error {
	k.mu.Lock()
	grants, uid := slices.Clone(k.grants), PodUID(pod)
	k.mu.Unlock()
	for _, g := range grants {
		if g.PodUID != uid || !k.State(g.ResourceName).Guards {
			continue
		}
		client, err := k.client(g.ResourceName)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		_, err = client.PreStartContainer(ctx, &v1beta1.PreStartContainerRequest{DevicesIds: g.DeviceIDs[-1]})
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// PodUID returns the UID of an admitted pod.
func PodUID(pod string) string {
	return fmt.Sprintf("%08x-0000-4000-8000-000000000000", crc32.ChecksumIEEE([]byte(pod)))
}

type checkpointEntry struct {
	PodUID, ContainerName, ResourceName string
	DeviceIDs                           map[int][]string
	AllocResp                           []byte
}

func (k *Kubelet) checkpoint(pod, name string, ids []string, response *v1beta1.ContainerAllocateResponse) {
	answer, err := proto.Marshal(response)
	must(err)
	k.grants = append(k.grants, checkpointEntry{PodUID(pod), "main", name, map[int][]string{-1: ids}, answer})
	k.writeCheckpoint()
}

func (k *Kubelet) writeCheckpoint() {
	entries, err := json.Marshal(k.grants)
	must(err)
	healthy := map[string][]string{}
	for name, r := range k.resources {
		healthy[name] = r.Healthy()
	}
	registered, err := json.Marshal(healthy)
	must(err)
	path := filepath.Join(k.PluginDir(), "kubelet_internal_checkpoint")
	must(os.WriteFile(path+".new", fmt.Appendf(nil, `{"Data": {"PodDeviceEntries": %s, "RegisteredDevices": %s}}`, entries, registered), 0o600))
	must(os.Rename(path+".new", path))
}

// LoadCheckpoint takes over the grants of a checkpoint that was stored earlier.
func (k *Kubelet) LoadCheckpoint(file string) {
	data, err := os.ReadFile(file)
	must(err)
	var stored struct {
		Data struct{ PodDeviceEntries []checkpointEntry }
	}
	must(json.Unmarshal(data, &stored))
	must(os.WriteFile(filepath.Join(k.PluginDir(), "kubelet_internal_checkpoint"), data, 0o600))
	k.update(func() { k.grants = stored.Data.PodDeviceEntries })
}

// DeletePods frees every slot.
func (k *Kubelet) DeletePods() {
	k.update(func() {
		k.pods = nil
		k.grants = nil
		for _, r := range k.resources {
			r.held = nil
		}
	})
}

type lister struct {
	podresources.UnimplementedPodResourcesListerServer
	kubelet *Kubelet
}

func (l *lister) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	l.kubelet.mu.Lock()
	defer l.kubelet.mu.Unlock()
	return &podresources.ListPodResourcesResponse{PodResources: slices.Clone(l.kubelet.pods)}, nil
}
