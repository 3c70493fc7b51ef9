package cdi

import "time"

const (
	// unusedTime is how long a CDI name, or a copy of the hook, stays after its last use. A name that was just given out
	// takes a moment to reach kubelet's checkpoint. A container that is starting may still call the copy.
	unusedTime = 30 * time.Second
	// recheckInterval is how often something that may be removed is looked at again.
	recheckInterval = 10 * time.Second
)

// unusedSince tells, by name, since when each of some things has not been in use.
type unusedSince map[string]time.Time

// after returns the times once exactly these names are unused.
func (u unusedSince) after(unused []string, now time.Time) unusedSince {
	next := make(unusedSince, len(unused))
	for _, name := range unused {
		next[name] = now
		if since, wasUnused := u[name]; wasUnused {
			next[name] = since
		}
	}
	return next
}

// isExpired reports whether a thing has been unused for so long that it can go.
func (u unusedSince) isExpired(name string, now time.Time) bool {
	since, isUnused := u[name]
	return isUnused && now.Sub(since) >= unusedTime
}
