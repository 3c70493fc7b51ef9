package kubelet

import (
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A trackingListener keeps a list of its open connections. It is safe for concurrent use.
type trackingListener struct {
	net.Listener
	// changed is notified after each change of the list.
	changed wake.Signal

	mu sync.Mutex
	// hasSent has a key for each open connection, and tells whether the client has sent anything on it.
	hasSent map[net.Conn]bool
}

func trackConnections(l net.Listener, changed wake.Signal) *trackingListener {
	return &trackingListener{Listener: l, changed: changed, hasSent: map[net.Conn]bool{}}
}

func (l *trackingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.update(func() { l.hasSent[conn] = false })
	return &trackedConnection{Conn: conn, listener: l}, nil
}

// hasClient reports whether something was sent on any of the open connections.
func (l *trackingListener) hasClient() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(slices.Collect(maps.Values(l.hasSent)), true)
}

func (l *trackingListener) closeConnections() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.hasSent {
		_ = conn.Close()
	}
}

// noteData records that data has come on a connection, unless the connection was closed meanwhile.
func (l *trackingListener) noteData(conn net.Conn) {
	l.update(func() {
		if _, isOpen := l.hasSent[conn]; isOpen {
			l.hasSent[conn] = true
		}
	})
}

// update changes the list under the lock, and tells of the change.
func (l *trackingListener) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Notify()
}

// A trackedConnection tells its listener when its first data comes, and when it is closed.
type trackedConnection struct {
	net.Conn
	listener *trackingListener
	hasRead  bool
}

func (c *trackedConnection) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && !c.hasRead {
		c.hasRead = true
		c.listener.noteData(c.Conn)
	}
	return n, err
}

func (c *trackedConnection) Close() error {
	c.listener.update(func() { delete(c.listener.hasSent, c.Conn) })
	return c.Conn.Close()
}
