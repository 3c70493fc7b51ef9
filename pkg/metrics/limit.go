package metrics

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections bounds the descriptors that the clients of one address can take from the plugin.
const maxConnections = 32

// A connectionLimit closes the oldest connection when a new one would pass the limit, and prefers an idle one.
// To refuse the new connection would let idle clients lock Prometheus out.
type connectionLimit struct {
	mu sync.Mutex
	// idle and active are in order of their last change.
	idle, active []net.Conn
}

// track is an [http.Server.ConnState].
func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	if victim := l.move(conn, state); victim != nil {
		_ = victim.Close()
	}
}

// move records a connection's new state, and returns the connection to close, or nil.
func (l *connectionLimit) move(conn net.Conn, state http.ConnState) (victim net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	remove := func(gone net.Conn) {
		same := func(c net.Conn) bool { return c == gone }
		l.idle = slices.DeleteFunc(l.idle, same)
		l.active = slices.DeleteFunc(l.active, same)
	}
	remove(conn)
	if state == http.StateNew && len(l.idle)+len(l.active) >= maxConnections {
		victim = slices.Concat(l.idle, l.active)[0]
		remove(victim)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		l.idle = append(l.idle, conn)
	case http.StateActive:
		l.active = append(l.active, conn)
	}
	return victim
}
