package inventory

import "github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"

// IsLive reports whether link-up would act on a link of the real kernel.
func IsLive(n rdma.Netdev) bool { return liveLink(n, nil) != nil }
