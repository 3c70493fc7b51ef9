package metrics

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections bounds the descriptors that the clients of one address can take from the plugin.
const maxConnections = 32

// A connectionLimit makes room for a new connection by closing the oldest idle one, or else the oldest active one.
// If it refused the new connection instead, idle clients could lock Prometheus out.
type connectionLimit struct {
	mu sync.Mutex
	// idle and active are in order of their last change.
	idle, active []net.Conn
}

// track is an [http.Server.ConnState].
func (l *connectionLimit) track(conn net.Conn, state http.ConnState) {
	victim := l.move(conn, state)
	if victim != nil {
		_ = victim.Close()
	}
}

// move records a connection's new state, and returns the connection to close, or nil.
func (l *connectionLimit) move(conn net.Conn, state http.ConnState) (victim net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(conn)
	isFull := len(l.idle)+len(l.active) >= maxConnections
	if state == http.StateNew && isFull {
		victim = slices.Concat(l.idle, l.active)[0]
		l.remove(victim)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		l.idle = append(l.idle, conn)
	case http.StateActive:
		l.active = append(l.active, conn)
	}
	return victim
}

func (l *connectionLimit) remove(conn net.Conn) {
	isSame := func(other net.Conn) bool { return other == conn }
	l.idle = slices.DeleteFunc(l.idle, isSame)
	l.active = slices.DeleteFunc(l.active, isSame)
}
