package pool

// This file notices a parent link that was deleted and made again, as a network manager
// does with a VLAN. The kernel deletes the pods' interfaces with it, and the new link has another index.

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// holderInterval is how often a pool with lost interfaces looks whether their pods have ended.
	holderInterval = 30 * time.Second
	// unknownHoldersTime is how long lost interfaces are reported if it is not known which pods had them.
	unknownHoldersTime = 10 * time.Minute
)

// A LostInterface is the problem of the pods that had an interface on a parent link which was made again.
type LostInterface struct {
	DeviceProblem
	// Holders are the IDs of those pods. See [Input.HookHolders].
	Holders []string
}

// A parentLink is what a pool remembers of one parent.
type parentLink struct {
	Index int `json:"index"`
	// RemadeAt is when the parent came back with a new index. It is zero unless pods from before then may still run.
	RemadeAt time.Time `json:"remadeAt,omitzero"`
	Holders  []string  `json:"holders,omitempty"`
}

// parentLinks returns what to remember of each parent, by [parentKey]. One that is away keeps its entry.
func (b builder) parentLinks(members []Member) map[string]parentLink {
	links := map[string]parentLink{}
	maps.Copy(links, b.before.ParentLinks)
	for _, m := range members {
		for _, parent := range m.Parents {
			key := parentKey(m, parent)
			links[key] = b.followParent(m.Device, parent, links[key])
		}
	}
	return links
}

func (b builder) followParent(d rdma.Device, parent rdma.Parent, before parentLink) parentLink {
	hook := interfaceHook(b.entry, d, parent)
	holders := b.in.HookHolders[hook.Name()]
	next := before
	next.Index = parent.Netdev.Index

	// If only the address has moved to another link, the pods keep their interfaces.
	isFormerLink := func(n rdma.Netdev) bool { return n.Index == before.Index }
	if before.Index != 0 && !slices.ContainsFunc(d.Netdevs, isFormerLink) {
		next.RemadeAt, next.Holders = b.now, holders
	}

	if b.in.HookHoldersAreComplete {
		hasEnded := func(id string) bool { return !slices.Contains(holders, id) }
		next.Holders = slices.DeleteFunc(slices.Clone(next.Holders), hasEnded)
	}
	if len(next.Holders) > 0 {
		return next
	}
	hadPods := b.in.HookResults.Of(hook).WorkedAt.After(b.in.BootTime)
	mayHaveOtherPods := hadPods && !b.in.HookHoldersAreComplete
	if mayHaveOtherPods && b.now.Before(next.RemadeAt.Add(unknownHoldersTime)) {
		return next
	}
	return parentLink{Index: next.Index}
}

// lostInterfaces takes the result of [builder.parentLinks].
func lostInterfaces(members []Member, links map[string]parentLink) []LostInterface {
	var lost []LostInterface
	for _, m := range members {
		for _, parent := range m.Parents {
			link := links[parentKey(m, parent)]
			if link.RemadeAt.IsZero() {
				continue
			}
			fact := fmt.Sprintf("%s was deleted and made again at %s UTC, so each pod that had "+
				"an interface on it cannot use %s until its container restarts",
				parent.Netdev.Name, link.RemadeAt.UTC().Format(time.DateTime), m.Device.Name)
			problem := Problem{Cause: InterfaceLost, Subject: m.Device.Key, Fact: fact, Fix: "restart those pods"}
			lost = append(lost, LostInterface{DeviceProblem: DeviceProblem{Problem: problem, Device: m.Device.Name}, Holders: link.Holders})
		}
	}
	return lost
}
