package kubelet

import (
	"slices"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// AdmitWithSlots gives these slots to the container "main" of a pod. The pod's name must be unique across namespaces.
func (k *Kubelet) AdmitWithSlots(namespace, pod, name string, ids []string) (*v1beta1.ContainerAllocateResponse, error) {
	response, err := k.Allocate(name, ids...)
	if err != nil {
		return nil, err
	}
	container := &podresources.ContainerResources{
		Name:    "main",
		Devices: []*podresources.ContainerDevices{{ResourceName: name, DeviceIds: ids}},
	}
	k.update(func() {
		k.resource(name).held = slices.Concat(k.resource(name).held, ids)
		k.checkpoint(pod, name, ids, response)
		k.addPod(namespace, pod, container)
	})
	return response, nil
}

// AdmitWithClaim lists a pod in the namespace "default", whose container "main" has the devices of a prepared claim.
func (k *Kubelet) AdmitWithClaim(pod, claim string, devices []*draapi.Device) {
	held := &podresources.DynamicResource{ClaimNamespace: "default", ClaimName: claim}
	for _, d := range devices {
		resource := &podresources.ClaimResource{PoolName: d.GetPoolName(), DeviceName: d.GetDeviceName()}
		for _, name := range d.GetCdiDeviceIds() {
			resource.CdiDevices = append(resource.CdiDevices, &podresources.CDIDevice{Name: name})
		}
		held.ClaimResources = append(held.ClaimResources, resource)
	}
	container := &podresources.ContainerResources{Name: "main", DynamicResources: []*podresources.DynamicResource{held}}
	k.update(func() { k.addPod("default", pod, container) })
}

func (k *Kubelet) addPod(namespace, pod string, container *podresources.ContainerResources) {
	k.pods = append(k.pods, &podresources.PodResources{Namespace: namespace, Name: pod, Containers: []*podresources.ContainerResources{container}})
}

// EndPod frees the slots of one pod, and takes the pod out of the checkpoint. It unprepares no claim.
func (k *Kubelet) EndPod(pod string) {
	k.update(func() {
		k.pods = slices.DeleteFunc(k.pods, func(p *podresources.PodResources) bool { return p.GetName() == pod })
		var others []checkpointEntry
		for _, g := range k.grants {
			if g.PodUID != PodUID(pod) {
				others = append(others, g)
				continue
			}
			r := k.resource(g.ResourceName)
			r.held = slices.DeleteFunc(slices.Clone(r.held), func(id string) bool { return slices.Contains(g.DeviceIDs[-1], id) })
		}
		k.grants = others
		k.writeCheckpoint()
	})
}
