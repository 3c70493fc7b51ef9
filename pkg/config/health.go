package config

import (
	"strings"
	"time"
)

// Health makes slots depend on the state of ports.
type Health struct {
	// MinActive is how many devices need a good port: a number, or [AllDevices].
	MinActive int
	// Grace is how long a port may be inactive before it counts as down.
	Grace time.Duration
	// OnlyDownCounts is set for a pool with no health key. A port in INIT then
	// counts as good, since the subnet manager's own pod needs a slot in that state.
	OnlyDownCounts bool
	// MinRateGbps is 0 if any rate will do.
	MinRateGbps float64
	// MaxFlaps counts only if LimitsFlaps is set.
	MaxFlaps    int
	LimitsFlaps bool
}

// AllDevices is minActiveDevices: "all".
const AllDevices = -1

const defaultGrace = 10 * time.Second

// health reads a pool's health: an object of rules, true for the default rules, or false for none.
func (r *report) health(f field) *Health {
	if f.kind() == falseKind {
		return nil
	}
	var fields map[string]field
	if f.kind() != trueKind {
		fields = r.object(f, healthSection)
	}
	h := &Health{
		OnlyDownCounts: f.absent(),
		Grace:          r.seconds(fields["gracePeriodSeconds"], defaultGrace),
		MinActive:      r.minActiveDevices(fields["minActiveDevices"]),
		MinRateGbps:    r.minRate(fields["minRateGbps"]),
	}
	if maxFlaps := fields["maxFlaps"]; !maxFlaps.absent() {
		h.LimitsFlaps = true
		h.MaxFlaps = r.count(maxFlaps, 0)
	}
	return h
}

func (r *report) minActiveDevices(f field) int {
	if f.absent() {
		return 1
	}
	if strings.EqualFold(f.scalar(), "all") {
		return AllDevices
	}
	return r.count(f.calledBy(f.key+`, unless "all",`), 1)
}

func (r *report) minRate(f field) float64 {
	if f.absent() {
		return 0
	}
	rate, ok := f.number()
	if !ok || rate < 0 {
		r.wrong(f, "write a number of Gb/s with no unit, such as 400")
	}
	return rate
}
