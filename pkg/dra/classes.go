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
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// These are the numbers of GPUs for which there are claim templates. The scheduler tries every order of the GPUs
// before it gives up on a node that does not fit, and after 10 s it fails the pod's attempt on all nodes.
// With these numbers it needs less than a second. test/bench/allocator measures that.
const (
	maxPairs  = 4
	wholeNode = 8
)

// Classes returns YAML with a DeviceClass for each pool that is for DRA. If gpus
// is not 0, each perDevice pool also gets claim templates for that many GPUs and adapters.
func Classes(c *config.Config, gpus int, gpuClass string) (string, error) {
	isFewPairs := gpus >= 0 && gpus <= maxPairs
	if !isFewPairs && gpus != wholeNode {
		return "", fmt.Errorf("--gpus is %d, and more than %d pairs can stall the scheduler: "+
			"write 1 to %[2]d and use several pods, or %d for a whole node", gpus, maxPairs, wholeNode)
	}
	var documents []string
	hasTemplates := false
	for _, resource := range resourcesForDRA(c) {
		// A resource can have an entry for each kind of node.
		anyEntry := func(test func(config.Pool) bool) bool {
			return slices.ContainsFunc(c.Pools, func(p config.Pool) bool { return p.Resource() == resource && test(p) })
		}
		isOnlyForDRA := anyEntry(func(p config.Pool) bool { return !p.Allows(config.DevicePlugin) })
		hasSingleAdapters := anyEntry(func(p config.Pool) bool { return p.PerDevice && p.Allows(config.DRA) })
		documents = append(documents, toYAML(class(resource, isOnlyForDRA)))
		if gpus > 0 && hasSingleAdapters {
			documents = append(documents, templatesOf(grant.DRAClass(resource), gpuClass, gpus)...)
			hasTemplates = true
		}
	}
	if len(documents) == 0 {
		return "", errors.New(`no pool is for DRA: add "apis": ["dra"] to one`)
	}
	if gpus > 0 && !hasTemplates {
		return "", errors.New(`only single adapters can be paired with GPUs: give a pool "allocationMode": "perDevice"`)
	}
	return strings.Join(documents, "---\n"), nil
}

func resourcesForDRA(c *config.Config) []string {
	var resources []string
	for _, p := range c.Pools {
		if p.Allows(config.DRA) && !slices.Contains(resources, p.Resource()) {
			resources = append(resources, p.Resource())
		}
	}
	return resources
}

func toYAML[T resourceapi.DeviceClass | resourceapi.ResourceClaimTemplate](object T) string {
	data, _ := yaml.Marshal(object) // these types always encode
	return string(data)
}

// class returns the DeviceClass of a resource.
//
// If extended is set, pods can also request the class by the resource's name. Set it only for a pool
// without the device plugin. Otherwise a node whose slots are all Unhealthy would hand its pods to DRA.
func class(resource string, extended bool) resourceapi.DeviceClass {
	expression := fmt.Sprintf(`device.driver == %q && device.attributes[%[1]q].resource == %q`,
		grant.DRADriver, resourceValue(resource))
	selector := resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}
	c := resourceapi.DeviceClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "DeviceClass"},
		ObjectMeta: metav1.ObjectMeta{Name: grant.DRAClass(resource)},
		Spec:       resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{selector}},
	}
	if extended {
		c.Spec.ExtendedResourceName = &resource
	}
	return c
}

// templatesOf returns one template that pairs by PCIe root, and one that pairs by NUMA node. A single template
// that falls back from the first to the second would give badly aligned pairs while well aligned ones are free.
func templatesOf(class, gpuClass string, gpus int) []string {
	name := fmt.Sprintf("%s-%dgpu", class, gpus)
	if gpus == wholeNode {
		requests := []resourceapi.DeviceRequest{request("gpus", gpuClass, gpus), request("nics", class, gpus)}
		return []string{template(name, resourceapi.DeviceClaim{Requests: requests})}
	}
	return []string{
		template(name, pairs(class, gpuClass, gpus, deviceattribute.StandardDeviceAttributePCIeRoot)),
		template(name+"-numa", pairs(class, gpuClass, gpus, deviceattribute.StandardDeviceAttributeNUMANode)),
	}
}

// pairs gives each GPU a different adapter that has the same value of an attribute.
func pairs(class, gpuClass string, n int, attribute resourceapi.QualifiedName) (claim resourceapi.DeviceClaim) {
	var nics []string
	for i := range n {
		gpu, nic := fmt.Sprint("gpu", i), fmt.Sprint("nic", i)
		nics = append(nics, nic)
		claim.Requests = append(claim.Requests, request(gpu, gpuClass, 0))
		claim.Constraints = append(claim.Constraints, resourceapi.DeviceConstraint{
			Requests: []string{gpu, nic}, MatchAttribute: new(resourceapi.FullyQualifiedName(attribute)),
		})
	}
	for _, nic := range nics { // with the GPUs first, the scheduler fails much sooner on a node that lacks one
		claim.Requests = append(claim.Requests, request(nic, class, 0))
	}
	if n > 1 {
		claim.Constraints = append(claim.Constraints, resourceapi.DeviceConstraint{
			Requests: nics, DistinctAttribute: new(resourceapi.FullyQualifiedName(grant.DRADriver + "/rdmaDevice")),
		})
	}
	return claim
}

// request asks for count devices of a class. A count of 0 is left out of the YAML, and then means one device.
func request(name, class string, count int) resourceapi.DeviceRequest {
	return resourceapi.DeviceRequest{
		Name:    name,
		Exactly: &resourceapi.ExactDeviceRequest{DeviceClassName: class, Count: int64(count)},
	}
}

func template(name string, claim resourceapi.DeviceClaim) string {
	return toYAML(resourceapi.ResourceClaimTemplate{
		TypeMeta:   metav1.TypeMeta{APIVersion: resourceapi.SchemeGroupVersion.String(), Kind: "ResourceClaimTemplate"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourceapi.ResourceClaimTemplateSpec{Spec: resourceapi.ResourceClaimSpec{Devices: claim}},
	})
}
