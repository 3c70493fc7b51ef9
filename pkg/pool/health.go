package pool

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/natural"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// A record is what a pool remembers of a device.
type record struct {
	name     string
	numaNode int
	member   bool
	active   bool
	// inactiveSince starts the grace period. It is zero for a device that gets none.
	inactiveSince time.Time
}

// track carries the records over from prev, and decides which members are usable.
//
// A grace period keeps health but never restores it: a device that comes back
// with a dead port gets none, nor does one that joins an unhealthy pool.
func (p *Pool) track(prev *Pool, now time.Time) {
	p.known = make(map[string]record, len(p.Members))
	if sameSelector(p.Config.Include, prev.Config.Include) && sameSelector(p.Config.Exclude, prev.Config.Exclude) {
		for key, r := range prev.known {
			p.known[key] = record{name: r.name, numaNode: r.numaNode}
		}
	}
	p.forgetRenamed()
	welcoming := len(prev.known) == 0 || prev.Problem == ""
	for i := range p.Members {
		m := &p.Members[i]
		r := record{name: m.Device.Name, numaNode: m.Device.NUMANode, member: true, active: m.active()}
		switch before, seen := prev.known[m.Device.Key]; {
		case r.active:
		case before.active || !seen && welcoming:
			r.inactiveSince = now
		default:
			r.inactiveSince = before.inactiveSince
		}
		m.Usable = r.active || p.Config.Health == nil || now.Before(r.inactiveSince.Add(p.Config.Health.Grace))
		if !m.Usable {
			r.inactiveSince = time.Time{}
		}
		p.known[m.Device.Key] = r
	}
}

// forgetRenamed drops the old key of a software device whose netdev has a new name.
func (p *Pool) forgetRenamed() {
	for _, m := range p.Members {
		if d := m.Device; d.Kind == rdma.Software {
			maps.DeleteFunc(p.known, func(key string, r record) bool { return r.name == d.Name && key != d.Key })
		}
	}
}

func sameSelector(a, b selector.Selector) bool { return maps.EqualFunc(a, b, slices.Equal) }

// diagnose returns why the pool can have no Healthy slot, or "".
func (p *Pool) diagnose(host rdma.Host) string {
	switch {
	case host.Exclusive:
		return ExclusiveMode
	case len(host.Devices) == 0:
		return "no RDMA device was found in /sys/class/infiniband: is the adapter's RDMA driver loaded?"
	case len(p.Members) == 0:
		return "no device is in the pool"
	case p.Config.Slots == 0:
		return "rdmaHcaMax is 0: set it to the number of pods that may share the pool"
	case p.Config.Health == nil:
		return ""
	}
	var causes []string
	for _, m := range p.Members {
		if !m.Usable {
			causes = append(causes, m.Device.Name+" "+m.Ports[0].String())
		}
	}
	usable := len(p.Members) - len(causes)
	causes = append(causes, p.absentees(host)...)
	needed := p.Config.Health.MinActive
	if needed == config.AllDevices {
		needed = usable + len(causes)
	}
	if usable >= needed {
		return ""
	}
	if len(causes) == 0 {
		causes = []string{"widen the selectors, or lower minActiveDevices"}
	}
	return fmt.Sprintf("devices with an ACTIVE port: %d, needed: %d: %s", usable, needed, brief.Join(causes, "; ", 2))
}

// absentees describes the devices that should be members and are not. One that
// is still on the host but no longer selected, such as a VF in a pod, is not missed.
func (p *Pool) absentees(host rdma.Host) []string {
	var causes []string
	present := make(map[string]bool, len(host.Devices))
	for i, d := range host.Devices {
		present[d.Key] = true
		if v := p.Verdicts[i]; len(v.Missing) > 0 {
			causes = append(causes, d.Name+" is "+v.Reason)
		}
	}
	for key, r := range p.known {
		if !present[key] {
			causes = append(causes, r.name+" is gone: if for good, restart the plugin")
		}
	}
	slices.SortFunc(causes, natural.Compare)
	return causes
}
