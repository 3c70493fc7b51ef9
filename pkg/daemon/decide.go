package daemon

import (
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A decision is a snapshot, with the role that this instance has for it.
type decision struct {
	// state has the snapshot, and input is what that was built from.
	state report.State
	input pool.Input
	// folder tells what could not be written to the CDI folder.
	folder cdi.Result
	// blocking are the problems that keep a new instance from taking over. Once it has been fit, there are none.
	blocking []pool.Problem
	peers    kubelet.Peers
	role     role
}

func (d decision) hasBeenFit() bool { return len(d.blocking) == 0 }

// decide builds the snapshot, brings the CDI folder up to date, and finds the role.
//
// These depend on each other. A pool offers nothing without its CDI spec, and that blocks a take-over.
// But only the active instance may write a spec. So any other instance first tests that it could.
func (d *daemon) decide(last loopState, in inputs) decision {
	now := time.Now()
	snapshot := pool.Build(last.snapshot, in.forBuild, now)
	peers := d.peers(wanted(snapshot))

	// after returns the decision once the CDI folder has given a result.
	after := func(folder cdi.Result) decision {
		decided := decision{state: in.state, input: in.forBuild, folder: folder, peers: peers}
		decided.input.Unwritten = folder.Unwritten
		decided.input.UndefinedHooks = folder.UndefinedHooks
		decided.state.Snapshot = snapshot
		if len(folder.Unwritten) > 0 || len(folder.UndefinedHooks) > 0 {
			decided.state.Snapshot = pool.Build(last.snapshot, decided.input, now)
		}
		if len(folder.Unwritten) == 0 { // otherwise a pool's problem names the cause
			decided.state.CDIError = folder.Err
		}
		if !last.everFit {
			decided.blocking = decided.state.Blocking()
		}
		decided.role = roleOf(decided.hasBeenFit(), peers)
		return decided
	}

	if in.forBuild.ScanError != nil {
		return after(cdi.Result{}) // without a scan, the specs of an earlier instance are better than none
	}
	contents := cdi.Contents{
		Snapshot:       snapshot,
		Program:        d.installer.Program(),
		Held:           in.holders.list.CDINames(),
		HeldIsComplete: in.holders.list.Complete,
		Alone:          !peers.Other,
		Now:            now,
	}
	if roleOf(last.everFit, peers) != active {
		trial := after(d.folder.Try(contents))
		if trial.role != active {
			return trial
		}
	}
	return after(d.folder.Sync(contents))
}

// cdiDuties tells which CDI specs this instance keeps. DRA can give devices only through CDI.
func (o Options) cdiDuties() cdi.Duties {
	hasDRA := o.DRA != nil
	return cdi.Duties{Pools: o.UseCDI || hasDRA, Hooks: o.HookDir != "", Claims: hasDRA}
}
