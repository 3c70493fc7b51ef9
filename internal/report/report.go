// Package report turns the daemon's state into words: entries for the log, and
// problems for the Node condition. It does no I/O.
package report

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/edit"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// State is the result of one pass of the daemon's loop. Nothing in it changes afterwards.
type State struct {
	Config   edit.Status
	Snapshot *pool.Snapshot
	// The errors of that pass. The daemon goes on with the last good answer of each.
	ScanError, CheckpointError, CDIError, SaveError error
}
