package daemon

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A journal logs changes, never scans. Each refresh states all that holds, by
// subject, and only what the refresh before did not state is logged.
type journal struct {
	log       *slog.Logger
	page, old map[string]string
	// faults are the subjects of failures whose end is worth a line.
	faults []string
}

// state records a fact about a subject, and reports whether it is news.
func (j *journal) state(subject, fact string) bool {
	if j.page == nil {
		j.page = map[string]string{}
	}
	_, stated := j.page[subject]
	j.page[subject] = fact
	before, known := j.old[subject]
	return !stated && (!known || before != fact)
}

func (j *journal) fault(subject, consequence string, err error) {
	if j.state(subject, err.Error()) {
		j.log.Error(consequence, "cause", err)
	}
	if !slices.Contains(j.faults, subject) {
		j.faults = append(j.faults, subject)
	}
}

// turnPage ends a refresh.
func (j *journal) turnPage() {
	j.faults = slices.DeleteFunc(j.faults, func(subject string) bool {
		_, stands := j.page[subject]
		if !stands {
			j.log.Info("recovered", "subject", subject)
		}
		return !stands
	})
	j.old, j.page = j.page, nil
}

// pools states the snapshot: first what happened to devices, then what that means for each pool.
func (j *journal) pools(prev, next *pool.Snapshot) {
	if next.Host.Exclusive && j.state("mode", "") {
		j.log.Error("offering nothing", "cause", pool.ExclusiveMode)
	}
	for _, p := range next.Pools {
		j.devices(p)
	}
	for _, p := range next.Pools {
		if !p.Retiring {
			j.pool(prev.Pool(p.Config.Resource()), p, next.Host)
		}
	}
	for _, resource := range next.Elsewhere {
		if j.state("pool "+resource, "elsewhere") {
			j.log.Info("pool is not for this node: its nodeSelector does not match", "resource", resource)
		}
	}
	if prev == nil {
		return
	}
	for _, p := range prev.Pools {
		if _, stated := j.page["pool "+p.Config.Resource()]; !stated && !p.Retiring {
			j.log.Info("pool was removed from the config", "resource", p.Config.Resource())
		}
	}
}

func (j *journal) devices(p *pool.Pool) {
	for _, m := range p.Members {
		for _, port := range m.Ports {
			subject := fmt.Sprintf("port %d of %s", port.Number, m.Device.Key)
			_, known := j.old[subject]
			switch news := j.state(subject, string(port.State)); {
			case news && port.State != rdma.Active:
				j.log.Warn(m.Device.Name + " " + port.String())
			case news && known:
				j.log.Info(m.Device.Name + " " + port.String())
			}
		}
	}
	for _, v := range p.Verdicts {
		if len(v.Missing) > 0 && j.state(v.Reason, "") {
			j.log.Warn("a device is "+v.Reason, "first", v.Device)
		}
	}
	for _, warning := range p.Warnings {
		if j.state(p.Config.Resource()+warning, "") {
			j.log.Warn(warning, "resource", p.Config.Resource())
		}
	}
}

func (j *journal) pool(prev, p *pool.Pool, host rdma.Host) {
	const shown = 16
	healthy, _ := slot.Count(p.Slots)
	cause, fact := p.Problem, fmt.Sprint(healthy, p.Problem)
	if host.Exclusive || len(p.Members) == 0 && slices.ContainsFunc(p.Verdicts, func(v pool.Verdict) bool { return len(v.Missing) > 0 }) {
		cause = "its devices are withheld" // the fix has a line of its own
	} else if p.NearMisses != "" {
		// The details change with devices that are none of the pool's business, so they are no news.
		cause, fact = cause+": "+p.NearMisses, fmt.Sprint(p.Config.Include, p.Config.Exclude)
	}
	changes := memberChanges(prev, p, host)
	if !j.state("pool "+p.Config.Resource(), fact) && len(changes) == 0 {
		return
	}
	log := j.log.With("resource", p.Config.Resource())
	if len(changes) > 0 {
		log = log.With("change", brief.Join(changes, "; ", shown))
	}
	switch {
	case cause == "":
		names := make([]string, len(p.Members))
		for i, m := range p.Members {
			names[i] = m.Device.Name
		}
		log.Info("pool offers slots", "healthy", healthy, "devices", brief.Join(names, ",", shown))
	case p.Refused:
		log.Error("pool is refused", "cause", cause)
	case len(host.Devices) == 0 && len(p.Slots) == 0:
		log.Info("pool has no healthy slot", "cause", cause)
	default:
		log.Warn("pool has no healthy slot", "cause", cause)
	}
}
