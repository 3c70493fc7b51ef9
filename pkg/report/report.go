// Package report puts a snapshot into words: entries for the log, problems for
// the Node condition, and the answers of explain. It does no I/O.
package report

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// State is the result of one pass of the daemon's loop. Nothing in it changes afterwards.
type State struct {
	Config   config.Status
	Snapshot *pool.Snapshot
	// FrontEnds holds what keeps a front end from serving.
	FrontEnds []pool.Problem
	// The errors of that pass. The daemon goes on with the last good answer of each.
	ScanError, CheckpointError, CDIError, SaveError error
}
