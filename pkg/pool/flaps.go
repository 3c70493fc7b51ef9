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
	// Active tells that the port was ACTIVE at the last scan.
	Active bool `json:"active"`
	Flaps  int  `json:"flaps,omitempty"`

	// Recent holds the times of the flaps in the last window.
	Recent []time.Time `json:"recent,omitempty"`
	// Peak is the most flaps that one window has had since the port was last steady.
	Peak int `json:"peak,omitempty"`
	// ChangedAt is when the port last changed. It is kept only while Peak is above 0.
	ChangedAt time.Time `json:"changedAt,omitzero"`

	// Downs is the port's own counter link_downed, as last read. It is valid if Counted is set.
	Downs   int  `json:"downs,omitempty"`
	Counted bool `json:"counted,omitempty"`
	// Ahead is 1 if the port's state has shown a flap that its counter does not have yet.
	Ahead int `json:"ahead,omitempty"`
}

func portKey(d rdma.Device, port int) string { return fmt.Sprint(d.Key, "/", port) }

// Flaps returns how often a port has been seen to leave ACTIVE.
func (s *Snapshot) Flaps(d rdma.Device, port int) int { return s.Memory.Ports[portKey(d, port)].Flaps }

// trackPorts returns the records after a scan. A port that is gone or does not answer has not flapped.
func trackPorts(before map[string]portRecord, host rdma.Host, now time.Time) map[string]portRecord {
	ports := map[string]portRecord{}
	// A port that has flapped keeps its record while it is gone.
	for key, r := range before {
		if r.Flaps > 0 {
			r = r.aged(now)
			r.Active = false
			r.Counted = false // nothing would tell when the counter has grown
			ports[key] = r
		}
	}
	for _, d := range host.Devices {
		for _, port := range d.Ports {
			key := portKey(d, port.Number)
			r := before[key].aged(now)
			if !d.Unanswered {
				r = r.after(port, now)
			}
			isWorthKeeping := r.Active || r.Counted || r.Flaps > 0
			if isWorthKeeping {
				ports[key] = r
			}
		}
	}
	return ports
}

// aged forgets the recent flaps of a port that has been steady for a whole window.
func (r portRecord) aged(now time.Time) portRecord {
	r.ChangedAt = notAfter(r.ChangedAt, now)
	if now.Sub(r.ChangedAt) >= flapWindow {
		r.Recent, r.Peak, r.ChangedAt = nil, 0, time.Time{}
	}
	return r
}

// after returns the record once the port has been read again.
func (r portRecord) after(port rdma.Port, now time.Time) portRecord {
	next := r
	next.Active = port.State == rdma.Active
	next.Counted = port.Counted && port.Downs != rdma.NoCount
	next.Downs = port.Downs

	var flaps int
	flaps, next.Ahead = countFlaps(r, next)
	if flaps > 0 {
		next.Flaps += flaps
		next.Recent = withFlaps(r.Recent, flaps, now)
		next.Peak = max(r.Peak, len(next.Recent))
	}
	hasChanged := flaps > 0 || next.Active != r.Active
	if hasChanged && next.Peak > 0 {
		next.ChangedAt = now
	}
	return next
}

// countFlaps returns the flaps between two readings of a port, and the new value of Ahead.
// The state shows at most one flap. Only the counter shows a flap that began and ended between the readings.
func countFlaps(before, now portRecord) (flaps, ahead int) {
	byState := 0
	if before.Active && !now.Active {
		byState = 1
	}
	counterWasReset := now.Downs < before.Downs
	if !before.Counted || !now.Counted || counterWasReset {
		return byState, 0
	}
	byCounter := now.Downs - before.Downs
	known := before.Ahead + byState
	if byCounter >= known {
		return byState + byCounter - known, 0
	}
	// The counter is behind. It may never catch up, since a port can leave ACTIVE with its link up. So Ahead stops at 1.
	return byState, 1
}

// withFlaps adds flaps to the times of the last window.
func withFlaps(recent []time.Time, flaps int, now time.Time) []time.Time {
	isOld := func(t time.Time) bool { return now.Sub(t).Abs() >= flapWindow }
	recent = slices.DeleteFunc(slices.Clone(recent), isOld)
	recent = append(recent, slices.Repeat([]time.Time{now}, flaps)...)
	return recent[max(0, len(recent)-mostRecent):]
}
