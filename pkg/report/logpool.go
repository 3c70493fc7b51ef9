package report

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// poolEntry tells what a pool offers. prev is the same pool in the previous snapshot, or nil.
func poolEntry(prev, p *pool.Pool, host rdma.Host) journal.Entry {
	const shown = 16
	resource, problem := p.Config.Resource(), p.MainProblem()
	e := journal.Entry{
		Subject: "pool " + resource,
		Level:   levelOf(problem.Cause),
		Attrs:   attrs("resource", resource),
		Ended:   "pool is no longer in the config",
	}
	if changes := memberChanges(prev, p, host); len(changes) > 0 {
		e.Attrs = append(e.Attrs, slog.String("change", wording.Join(changes, "; ", shown)))
	}
	if problem.Exists() {
		cause, fact := causeOf(p)
		e.Fact = string(problem.Cause) + membersFact(p) + fact
		e.Message = "pool has no healthy slot"
		e.Attrs = append(e.Attrs, slog.String("cause", cause))
		return e
	}

	healthy, _ := slot.Count(p.Slots)
	names := make([]string, len(p.Members))
	for i, m := range p.Members {
		names[i] = m.Device.Name
	}
	e.Fact = fmt.Sprint(healthy, membersFact(p))
	e.Message = "pool offers slots"
	if !p.Through(config.DevicePlugin) {
		e.Message = "pool offers devices through DRA"
		healthy = p.Claimable()
	}
	e.Attrs = append(e.Attrs, slog.Int("healthy", healthy), slog.String("devices", wording.Join(names, ",", shown)))
	return e
}

// membersFact returns a text that changes when a pool's APIs or members do.
func membersFact(p *pool.Pool) string {
	var fact strings.Builder
	fmt.Fprint(&fact, p.Config.APIs)
	for _, m := range p.Members {
		fmt.Fprint(&fact, m.Device.Key, m.Device.Name, m.Files, m.Usable)
	}
	return fact.String()
}

// causeOf tells why a pool has no healthy slot. fact is a text that changes when that cause should be logged again.
func causeOf(p *pool.Pool) (cause, fact string) {
	problem := p.MainProblem()
	devicesHaveOwnLines := len(p.DeviceProblems) > 0
	withholdsUplink := slices.ContainsFunc(p.Verdicts, func(v pool.Verdict) bool { return v.Uplink })
	switch {
	case problem.Cause == pool.Exclusive, problem.Cause == pool.NoMembers && devicesHaveOwnLines:
		return "its devices are withheld or lost", ""
	case problem.Cause == pool.TooFewDevices && devicesHaveOwnLines:
		return "too few of its devices are healthy", ""
	case problem.Cause == pool.NoMembers && !withholdsUplink:
		// The near matches change whenever any device of the host does.
		// So the fact leaves them out, and the line is repeated only after an edit of the selectors.
		return problem.Message() + ": " + p.NearMatches(), p.Selection()
	}
	return problem.Message(), problem.Message()
}
