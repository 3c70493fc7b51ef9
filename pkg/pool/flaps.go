package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// flapWindow is the time over which flaps are counted, and for which a port must then be steady.
const flapWindow = 10 * time.Minute

// mostRecent bounds the flaps of one window that are kept.
const mostRecent = 1000

// A portRecord counts how often a port has left ACTIVE.
type portRecord struct {
	Active bool `json:"active"`
	Flaps  int  `json:"flaps,omitempty"`
	// Recent holds the times of the flaps in the last window. Peak is the most that
	// it has held since the port was last steady, and ChangedAt is when it last changed.
	Recent    []time.Time `json:"recent,omitempty"`
	Peak      int         `json:"peak,omitempty"`
	ChangedAt time.Time   `json:"changedAt,omitzero"`
	// Downs is the port's own counter as last read, if Counted. Ahead is how many of the flaps it does not have yet.
	Downs   int  `json:"downs,omitempty"`
	Counted bool `json:"counted,omitempty"`
	Ahead   int  `json:"ahead,omitempty"`
}

func portKey(d rdma.Device, port int) string { return fmt.Sprint(d.Key, "/", port) }

// trackPorts returns the records after a scan. A port that is gone or does not answer has not flapped.
func trackPorts(before map[string]portRecord, host rdma.Host, now time.Time) map[string]portRecord {
	ports := map[string]portRecord{}
	for key, r := range before {
		if r.ChangedAt = notAfter(r.ChangedAt, now); r.Peak > 0 && now.Sub(r.ChangedAt) >= flapWindow {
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
			last := before[key]
			r.Active, r.Downs, r.Counted, r.Ahead = last.Active, last.Downs, last.Counted, last.Ahead
			if !d.Unanswered {
				r = r.after(p, now)
			}
			if r.Active || r.Counted || r.Flaps > 0 {
				ports[key] = r
			}
		}
	}
	return ports
}

// after counts a flap that the state shows, and those between two polls, which only the counter does.
func (r portRecord) after(p rdma.Port, now time.Time) portRecord {
	active, counted := p.State == rdma.Active, p.Counted && p.Downs != rdma.NoCount
	flaps := 0
	if r.Active && !active {
		flaps = 1
	}
	unmatched := 0
	if counted && r.Counted && p.Downs >= r.Downs { // a decrease is a reset
		unmatched = r.Ahead + flaps - (p.Downs - r.Downs)
	}
	flaps += max(0, -unmatched)
	r.Ahead = min(1, max(0, unmatched)) // a port can also leave ACTIVE with its link up
	if flaps > 0 {
		r.Flaps += flaps
		recent := slices.DeleteFunc(slices.Clone(r.Recent), func(t time.Time) bool { return now.Sub(t).Abs() >= flapWindow })
		r.Recent = slices.Concat(recent, slices.Repeat([]time.Time{now}, flaps))
		r.Recent = r.Recent[max(0, len(r.Recent)-mostRecent):]
		r.Peak = max(r.Peak, len(r.Recent))
	}
	if (flaps > 0 || r.Active != active) && r.Peak > 0 {
		r.ChangedAt = now
	}
	r.Active, r.Counted, r.Downs = active, counted, p.Downs
	return r
}

// Flaps returns how often a port has been seen to leave ACTIVE.
func (s *Snapshot) Flaps(d rdma.Device, port int) int { return s.Memory.Ports[portKey(d, port)].Flaps }
