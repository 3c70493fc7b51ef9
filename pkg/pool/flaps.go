package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// flapWindow is the time over which flaps are counted, and for which a port must then be steady.
const flapWindow = 10 * time.Minute

// A portRecord counts how often a port has left ACTIVE.
type portRecord struct {
	Active bool `json:"active"`
	Flaps  int  `json:"flaps,omitempty"`
	// Recent holds the times of the flaps in the last window. Peak is the most that
	// it has held since the port was last steady, and ChangedAt is when it last changed.
	Recent    []time.Time `json:"recent,omitempty"`
	Peak      int         `json:"peak,omitempty"`
	ChangedAt time.Time   `json:"changedAt,omitzero"`
}

func portKey(d rdma.Device, port int) string { return fmt.Sprint(d.Key, "/", port) }

// trackPorts returns the records after a scan. A port that is gone or does not answer has not flapped.
func trackPorts(before map[string]portRecord, host rdma.Host, now time.Time) map[string]portRecord {
	ports := map[string]portRecord{}
	for key, r := range before {
		if r.Peak > 0 && now.Sub(r.ChangedAt) >= flapWindow {
			r = portRecord{Flaps: r.Flaps}
		}
		if r.Active = false; r.Flaps > 0 {
			ports[key] = r
		}
	}
	for _, d := range host.Devices {
		for _, p := range d.Ports {
			key := portKey(d, p.Number)
			r := ports[key]
			r.Active = before[key].Active
			if !d.Unanswered {
				r = r.after(p.State == rdma.Active, now)
			}
			if r.Active || r.Flaps > 0 {
				ports[key] = r
			}
		}
	}
	return ports
}

func (r portRecord) after(active bool, now time.Time) portRecord {
	if r.Active && !active {
		r.Flaps++
		r.Recent = slices.DeleteFunc(append(slices.Clone(r.Recent), now), func(t time.Time) bool { return now.Sub(t) >= flapWindow })
		r.Peak = max(r.Peak, len(r.Recent))
	}
	if r.Active != active && r.Peak > 0 {
		r.ChangedAt = now
	}
	r.Active = active
	return r
}

// Flaps returns how often a port has been seen to leave ACTIVE.
func (s *Snapshot) Flaps(d rdma.Device, port int) int { return s.Memory.Ports[portKey(d, port)].Flaps }
