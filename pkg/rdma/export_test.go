package rdma

import "github.com/vishvananda/netlink"

// IsLive reports whether link-up would act on a link of the real kernel.
func (n Netdev) IsLive() bool { return n.live(&netlink.Handle{}) != nil }
