package dra

import (
	resourceapi "k8s.io/api/resource/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// These names are stored in claims, so they must never change.

// wholePool names the one device of an allDevices pool.
const wholePool = "all"

// resourceValue is the value of the attribute "resource". The chart computes the same.
func resourceValue(resource string) string {
	if len(resource) > resourceapi.DeviceAttributeMaxValueLength {
		return grant.DRAClass(resource)
	}
	return resource
}
