package daemon

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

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
	healthy, _ := slot.Count(p.Slots)
	cause := p.Problem
	if host.Exclusive || len(p.Members) == 0 && slices.ContainsFunc(p.Verdicts, func(v pool.Verdict) bool { return len(v.Missing) > 0 }) {
		cause = "its devices are withheld" // the fix has a line of its own
	}
	fact := fmt.Sprint(healthy, cause)
	if strings.HasPrefix(cause, pool.Empty) { // its details change with devices that are none of its business
		fact = fmt.Sprint(p.Config.Include, p.Config.Exclude)
	}
	changes := memberChanges(prev, p)
	if !j.state("pool "+p.Config.Resource(), fact) && len(changes) == 0 {
		return
	}
	log := j.log.With("resource", p.Config.Resource())
	if len(changes) > 0 {
		log = log.With("change", brief(changes, "; "))
	}
	switch {
	case cause == "":
		names := make([]string, len(p.Members))
		for i, m := range p.Members {
			names[i] = m.Device.Name
		}
		log.Info("pool offers slots", "healthy", healthy, "devices", brief(names, ","))
	case p.Refused:
		log.Error("pool is refused", "cause", cause)
	case len(host.Devices) == 0 && len(p.Slots) == 0:
		log.Info("pool has no healthy slot", "cause", cause)
	default:
		log.Warn("pool has no healthy slot", "cause", cause)
	}
}

// memberChanges describes how a pool's members differ from those it had.
func memberChanges(prev, p *pool.Pool) []string {
	if prev == nil {
		return nil
	}
	left := make(map[string]pool.Member, len(prev.Members))
	for _, m := range prev.Members {
		left[m.Device.Key] = m
	}
	var changes []string
	for _, m := range p.Members {
		switch old, ok := left[m.Device.Key]; {
		case !ok:
			changes = append(changes, m.Device.Name+" joined")
		case old.Device.Name != m.Device.Name:
			changes = append(changes, old.Device.Name+" is now "+m.Device.Name)
		case !slices.Equal(old.Files, m.Files):
			changes = append(changes, m.Device.Name+" now has "+strings.Join(m.Files, " "))
		case old.Usable && !m.Usable:
			changes = append(changes, m.Device.Name+" counts as down")
		}
		delete(left, m.Device.Key)
	}
	reasons := make(map[string]string, len(p.Verdicts))
	for _, v := range p.Verdicts {
		if reasons[v.Device] = v.Reason; len(v.Missing) > 0 {
			reasons[v.Device] = "it lacks " + string(v.Missing[0])
		}
	}
	for _, m := range prev.Members {
		if _, ok := left[m.Device.Key]; ok {
			changes = append(changes, m.Device.Name+" left: "+cmp.Or(reasons[m.Device.Name], "it is gone from the host"))
		}
	}
	return changes
}

func brief(items []string, separator string) string {
	const shown = 16
	if len(items) > shown {
		items = append(items[:shown:shown], fmt.Sprintf(" and %d more", len(items)-shown))
	}
	return strings.Join(items, separator)
}
