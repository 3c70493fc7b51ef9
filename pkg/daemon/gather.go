package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// inputs are all that one refresh knows before it builds the snapshot.
type inputs struct {
	forBuild pool.Input
	host     knownHost
	holders  knownHolders
	// state has the config, and the problems of the sources. It has no snapshot yet.
	state report.State
}

// knownHost is the result of the last scan that worked.
type knownHost struct {
	rdma.Host
	// isScanned is false until a scan has worked.
	isScanned bool
}

// knownHolders is what the loop knows of the pods on the node.
type knownHolders struct {
	// list is the last one that could be read.
	list holders.List
	// readmitted holds the slots that pods held when kubelet started, at kubeletStart. It is nil once that is long ago.
	readmitted   map[string][]slot.Range
	kubeletStart time.Time
}

// gather takes the newest value of each input. If a source has failed, its last good answer stands.
func (d *daemon) gather(ctx context.Context, last loopState, scan inventory.Result, configStatus config.Status) inputs {
	c := configStatus.Served()
	host := last.host
	if scan.Err == nil {
		host = knownHost{Host: scan.Host, isScanned: true}
	}
	held, checkpointErr := d.readHolders(last.holders, c)
	apis, frontEndProblems := d.askFrontEnds(c)

	in := pool.Input{
		Config:       c,
		Host:         host.Host,
		Labels:       d.followLabels(ctx, c.UsesLabels()),
		Memory:       last.memory,
		Held:         held.list.HeldSlots(),
		Readmitted:   held.readmitted,
		KubeletStart: held.kubeletStart,
		BootID:       d.saver.store.bootID,
		BootTime:     d.BootTime,
		HasPeer:      d.peers(c.Resources()).Other,
		APIs:         apis,
		UseCDI:       d.UseCDI,
		NoHookDir:    d.judge.Unsupported.Hook,
		HookDir:      d.HookDir,
		PodAddresses: d.followPodAddresses(ctx, last.snapshot.NeedsPodAddresses()),

		HookResults:            d.followHookResults(ctx, slices.ContainsFunc(c.Pools, config.Pool.UsesHook)),
		HookHolders:            held.list.ByHookName(),
		HookHoldersAreComplete: held.list.Complete,
	}
	if !host.isScanned {
		in.ScanError = scan.Err
	}
	state := report.State{Config: configStatus, FrontEnds: frontEndProblems, ScanError: scan.Err, CheckpointError: checkpointErr}
	return inputs{forBuild: in, host: host, holders: held, state: state}
}

// askFrontEnds returns the value for [pool.Input.APIs], and each other problem of an API that the config uses.
func (d *daemon) askFrontEnds(c *config.Config) (apis map[config.API]string, problems []pool.Problem) {
	apis = map[config.API]string{}
	for _, f := range d.frontEnds {
		problem := f.Problem()
		apis[f.API()] = ""
		switch {
		case problem.Cause == pool.NoDRA:
			apis[f.API()] = problem.Message()
		case problem.Exists() && c.Uses(f.API()):
			problems = append(problems, problem)
		}
	}
	return apis, problems
}

// readHolders reads the stored holders, if anything depends on them.
func (d *daemon) readHolders(last knownHolders, c *config.Config) (knownHolders, error) {
	view, _ := d.kubelet.View()
	kubeletIsNew := !view.StartedAt.Equal(last.kubeletStart)
	isReadmitting := time.Since(view.StartedAt) < pool.ReadmissionTime
	usesHints := slices.ContainsFunc(c.Pools, func(p config.Pool) bool { return p.NUMAHints })
	usesCDI := d.cdiDuties() != cdi.Duties{}

	next := knownHolders{list: last.list, readmitted: last.readmitted, kubeletStart: view.StartedAt}
	var err error
	if usesHints || usesCDI || kubeletIsNew && isReadmitting {
		next.list, err = d.holders.Stored()
	}
	if err != nil {
		next.list = holders.List{Holders: last.list.Holders, Complete: false}
	}

	// Held slots stay Healthy while kubelet admits its pods again. They are noted once for each start of
	// kubelet. Slots that pods get later are not added, so a dead pool does not go on taking pods.
	if !isReadmitting {
		next.readmitted = nil
	} else if kubeletIsNew {
		next.readmitted = next.list.HeldSlots()
	}
	return next, err
}

// scanPlan polls only the ports that a pool has, and reads their rate and their counter only where a rule needs that.
func scanPlan(snapshot *pool.Snapshot, c *config.Config) inventory.Plan {
	plan := inventory.Plan{Poll: map[string]inventory.Reads{}, RescanInterval: c.RescanInterval}
	for _, p := range snapshot.Pools {
		if p.FollowsRoutes() {
			plan.FollowRoutes = true
			plan.RescanInterval = time.Second // a new route causes no event that the watcher hears
		}
		plan.FollowGateways = plan.FollowGateways || len(p.Config.Networks) > 0
		rule := cmp.Or(p.Config.Health, &config.Health{})
		for _, m := range p.Members {
			reads := plan.Poll[m.Device.Key] // another pool may have the same device
			reads.Rate = reads.Rate || rule.MinRateGbps > 0
			reads.Downs = reads.Downs || rule.LimitsFlaps
			plan.Poll[m.Device.Key] = reads
		}
	}
	return plan
}
