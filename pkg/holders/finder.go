package holders

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

// A Finder reads the lists of holders on one node. It is safe for concurrent use.
type Finder struct {
	hostRoot string
	kubelet  kubelet.Paths
	// readUsers is nil if the API server cannot be asked.
	readUsers UserReader

	// checkpointed is what was last read from the checkpoint.
	checkpointed struct {
		sync.Mutex
		checkpoint kubelet.Checkpoint
		list       List
		// hasHadFile tells that the checkpoint has existed at some time.
		hasHadFile bool
	}
	// running is the last answer of the pod-resources API. It has its own lock, so that a slow call delays no container's start.
	running struct {
		sync.Mutex
		// list is the last good answer, also if err is set.
		list    List
		err     error
		readAt  time.Time
		users   map[claimRef]Users
		journal *journal.Journal
	}
}

// A UserReader asks the API server which pods use a ResourceClaim.
type UserReader func(ctx context.Context, namespace, name string) (Users, error)

// NewFinder returns a finder for the host under a root. readUsers may be nil: the holders of claims then have no UID.
func NewFinder(hostRoot string, paths kubelet.Paths, readUsers UserReader, log *slog.Logger) *Finder {
	f := &Finder{hostRoot: hostRoot, kubelet: paths, readUsers: readUsers}
	f.running.journal = journal.New(log)
	return f
}

// Checkpointed returns the holders of slots, from kubelet's checkpoint. Some may have ended, and their pods have no names.
//
// It decodes the checkpoint only if that has changed, since all containers of a node may start at once.
func (f *Finder) Checkpointed() (List, error) {
	f.checkpointed.Lock()
	defer f.checkpointed.Unlock()
	if f.kubelet.IsCurrent(f.checkpointed.checkpoint) {
		return f.checkpointed.list, nil
	}
	checkpoint, err := f.kubelet.ReadCheckpoint()
	if err != nil {
		return List{}, err
	}
	// If someone deletes the file, kubelet still knows its pods, and writes them down again at its next change.
	wasDeleted := f.checkpointed.hasHadFile && !checkpoint.HasFile
	f.checkpointed.hasHadFile = f.checkpointed.hasHadFile || checkpoint.HasFile
	list := List{Complete: checkpoint.Found && !wasDeleted, FromCheckpoint: checkpoint.HasFile}
	for _, allocation := range checkpoint.Allocations {
		list.Holders = append(list.Holders, holderOf(allocation))
	}
	checkpoint.Allocations = nil // the list has all that is needed of them
	f.checkpointed.checkpoint, f.checkpointed.list = checkpoint, list
	return list, nil
}

func holderOf(a kubelet.Allocation) Holder {
	answer := grant.Answer{Env: a.Answer.GetEnvs(), Annotations: a.Answer.GetAnnotations()}
	for _, d := range a.Answer.GetDevices() {
		answer.Files = append(answer.Files, d.GetHostPath())
	}
	for _, d := range a.Answer.GetCdiDevices() {
		answer.CDINames = append(answer.CDINames, d.GetName())
	}
	h := Holder{Pod: Pod{UID: a.PodUID}, Container: a.Container, Record: answer.Record(a.Resource)}
	for numaNode, ids := range a.IDs {
		for _, id := range ids {
			h.Slots = append(h.Slots, Slot{ID: id, NUMANode: numaNode})
		}
	}
	slices.SortFunc(h.Slots, byID)
	return h
}

// Stored returns the holders of slots and of claims, from files alone. Some may have ended, and their pods have no names.
func (f *Finder) Stored() (List, error) {
	list, err := f.Checkpointed()
	if err != nil {
		return List{}, err
	}
	list.Holders = slices.Clone(list.Holders)
	for id, spec := range cdi.ReadClaims(f.hostRoot) {
		claim, hasRecord := spec.Claim(id)
		if !hasRecord || claim.IsRebuilt {
			list.Complete = false
		}
		for _, share := range claim.Shares() {
			list.Holders = append(list.Holders, Holder{Claim: id, Record: share.Record})
		}
	}
	return list, nil
}
