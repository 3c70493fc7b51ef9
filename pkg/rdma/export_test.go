package rdma

// IsLive reports whether link-up would act on a link of the real kernel.
func (n Netdev) IsLive() bool { return n.live(nil) != nil }
