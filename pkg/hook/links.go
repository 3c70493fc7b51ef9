package hook

// This file decides which ipvlans a pod gets, and their settings. It does no I/O.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// A newLink is an ipvlan to make.
type newLink struct {
	// request is the first that needs the link.
	request     request
	parentIndex int
	// index is the one that the link gets in the pod.
	index    int
	settings ipvlanSettings
}

// newLinks returns the ipvlans that the pod lacks for these interfaces. Each takes the settings that its parent has.
func (f facts) newLinks(added []newInterface) ([]newLink, error) {
	var links []newLink
	var parents []int
	index := 0
	for _, n := range added {
		_, exists := f.pod.interfaceOn(n.parentIndex)
		if exists || slices.Contains(parents, n.parentIndex) {
			continue
		}
		index = f.nextIndex(index)
		parents = append(parents, n.parentIndex)
		links = append(links, newLink{request: n.request, parentIndex: n.parentIndex, index: index})
	}
	if len(links) == 0 {
		return nil, nil
	}

	settings := f.ipvlanSettings(parents)
	for i, l := range links {
		links[i].settings = settings[l.parentIndex] // without other ipvlans, that is l2 and bridge
		if mode := links[i].settings.mode; mode != modeL2 {
			return nil, l.request.failed(&failure{
				cause: grant.WrongMode,
				fact:  fmt.Sprintf("%s has ipvlans in mode %s, in which RDMA cannot work, and all of its ipvlans share one mode", l.request.Parent, mode),
				fix:   "give the other network the mode l2, or another parent",
			})
		}
	}
	return links, nil
}

// nextIndex returns an index for a new link that makes the kernel list it after the pod's
// other links, and after the index last. Many programs take the first interface for their own traffic.
//
// Linux 6.9 and later list addresses by the index of their link, and earlier kernels by its lowest byte.
// So the new index ends in 0xff. If eth0's does too, an earlier kernel lists the new link first, and only the address's label helps.
func (f facts) nextIndex(last int) int {
	const lowestByte = 0xff
	// The kernel refuses an index that a link of the host has, and other pods may get their links meanwhile.
	const roomForHost = 1024
	for _, l := range f.pod.links {
		last = max(last, l.index)
	}
	for _, l := range f.host {
		last = max(last, l.index+roomForHost)
	}
	return (last + 1) | lowestByte
}

// An ipv6Use tells what to do about IPv6 on a link of the pod.
type ipv6Use int

const (
	// keepIPv6 is for a link that the pod has. Another container may have given it an IPv6 address.
	keepIPv6 ipv6Use = iota
	// withoutIPv6 spares the GID table the entries for a link-local address.
	withoutIPv6
	withIPv6
)

func (p plan) ipv6On(parentIndex int) ipv6Use {
	needsIt := func(i podInterface) bool { return i.parentIndex == parentIndex && i.needsIPv6() }
	switch {
	case slices.ContainsFunc(p.interfaces(), needsIt):
		return withIPv6
	case slices.ContainsFunc(p.links, func(l newLink) bool { return l.parentIndex == parentIndex }):
		return withoutIPv6
	}
	return keepIPv6
}
