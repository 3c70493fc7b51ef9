package dra

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/deviceattribute"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// maxPairs keeps a template within the API's 32 constraints.
const maxPairs = 15

// Classes returns YAML with a DeviceClass for each pool that is for DRA. If gpus
// is not 0, each perDevice pool also gets two claim templates for that many pairs.
func Classes(c *config.Config, gpus int, gpuClass string) (string, error) {
	if gpus < 0 || gpus > maxPairs {
		return "", fmt.Errorf("--gpus is %d: write a number from 1 to %d", gpus, maxPairs)
	}
	var documents, seen []string
	templates := 0
	for _, p := range c.Pools {
		resource := p.Resource()
		if !p.Allows(config.DRA) || slices.Contains(seen, resource) {
			continue
		}
		seen = append(seen, resource)
		// A resource can have an entry for each kind of node.
		anyEntry := func(test func(config.Pool) bool) bool {
			return slices.ContainsFunc(c.Pools, func(p config.Pool) bool { return p.Resource() == resource && test(p) })
		}
		documents = append(documents, toYAML(class(resource, anyEntry(func(p config.Pool) bool { return !p.Allows(config.DevicePlugin) }))))
		if gpus > 0 && anyEntry(func(p config.Pool) bool { return p.PerDevice && p.Allows(config.DRA) }) {
			documents = append(documents, toYAML(template(resource, gpus, gpuClass, false)), toYAML(template(resource, gpus, gpuClass, true)))
			templates++
		}
	}
	if len(documents) == 0 {
		return "", errors.New(`no pool is for DRA: add "apis": ["dra"] to one`)
	} else if gpus > 0 && templates == 0 {
		return "", errors.New(`only single adapters can be paired with GPUs: give a pool "allocationMode": "perDevice"`)
	}
	return strings.Join(documents, "---\n"), nil
}

func toYAML[T resourceapi.DeviceClass | resourceapi.ResourceClaimTemplate](object T) string {
	data, _ := yaml.Marshal(object) // these types always encode
	return string(data)
}

// class answers to the resource's own name only where the device plugin does
// not. Otherwise a node whose slots are all Unhealthy would hand its pods to DRA.
func class(resource string, extended bool) resourceapi.DeviceClass {
	expression := fmt.Sprintf(`device.driver == %q && device.attributes[%[1]q].resource == %q`, Driver, resourceValue(resource))
	c := resourceapi.DeviceClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "DeviceClass"},
		ObjectMeta: metav1.ObjectMeta{Name: className(resource)},
		Spec:       resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}}},
	}
	if extended {
		c.Spec.ExtendedResourceName = &resource
	}
	return c
}

// template pairs each GPU with a different adapter on its PCIe root. With orNUMA,
// an adapter on its NUMA node is the second choice. That is a template of its own,
// because a GPU that publishes no NUMA node cannot satisfy it at all.
func template(resource string, pairs int, gpuClass string, orNUMA bool) resourceapi.ResourceClaimTemplate {
	var claim resourceapi.DeviceClaim
	var nics []resourceapi.DeviceRequest
	var nicNames []string
	match := func(attribute resourceapi.QualifiedName, requests ...string) {
		claim.Constraints = append(claim.Constraints, resourceapi.DeviceConstraint{Requests: requests, MatchAttribute: new(resourceapi.FullyQualifiedName(attribute))})
	}
	for i := range pairs {
		gpu, nic := fmt.Sprint("gpu", i), resourceapi.DeviceRequest{Name: fmt.Sprint("nic", i)}
		claim.Requests = append(claim.Requests, resourceapi.DeviceRequest{Name: gpu, Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: gpuClass}})
		if orNUMA {
			nic.FirstAvailable = []resourceapi.DeviceSubRequest{{Name: "root", DeviceClassName: className(resource)}, {Name: "numa", DeviceClassName: className(resource)}}
			match(deviceattribute.StandardDeviceAttributePCIeRoot, gpu, nic.Name+"/root")
			match(deviceattribute.StandardDeviceAttributeNUMANode, gpu, nic.Name+"/numa")
		} else {
			nic.Exactly = &resourceapi.ExactDeviceRequest{DeviceClassName: className(resource)}
			match(deviceattribute.StandardDeviceAttributePCIeRoot, gpu, nic.Name)
		}
		nics = append(nics, nic)
		nicNames = append(nicNames, nic.Name)
	}
	claim.Requests = append(claim.Requests, nics...) // with the GPUs first, the scheduler fails much sooner on a node that does not fit
	if pairs > 1 {
		claim.Constraints = append(claim.Constraints, resourceapi.DeviceConstraint{
			Requests: nicNames, DistinctAttribute: new(resourceapi.FullyQualifiedName(Driver + "/rdmaDevice")),
		})
	}
	name := fmt.Sprintf("%s-%dgpu", className(resource), pairs)
	if orNUMA {
		name += "-or-numa"
	}
	return resourceapi.ResourceClaimTemplate{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "ResourceClaimTemplate"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourceapi.ResourceClaimTemplateSpec{Spec: resourceapi.ResourceClaimSpec{Devices: claim}},
	}
}
