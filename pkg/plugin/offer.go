// Package plugin speaks kubelet's device plugin protocol: it serves one
// resource on one socket, and keeps it registered. It knows no hardware.
package plugin

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// An Offer is what a resource gives at one time. Its functions must answer from
// memory: kubelet calls them with no deadline, and admits no pod meanwhile.
type Offer struct {
	Slots []slot.Range
	Grant func(ids []string) (Grant, error)
	// Prefer is nil if all slots are alike.
	Prefer func(available, must []string, size int) []string
}

// A Grant is what one container gets.
type Grant struct {
	// Files are device files, at the same path on the host and in the container.
	Files       []string
	CDIDevices  []string
	Env         map[string]string
	Annotations map[string]string
}
