package plugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"regexp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
)

// socketName matches rdma-RESOURCE-INSTANCE-ATTEMPT.sock. Hashes keep it short,
// and keep users' text out of paths.
var socketName = regexp.MustCompile(`^rdma-([0-9a-f]{10})-([0-9a-f]{6})-[0-9a-z]+\.sock$`)

func resourceHash(resource string) string {
	sum := sha256.Sum256([]byte(resource))
	return fmt.Sprintf("%x", sum[:5])
}

// A listener closes its connections when cut ends. gRPC's Stop would wait two
// minutes for a client that has connected and says nothing.
type listener struct {
	*net.UnixListener
	cut context.Context //nolint:containedctx // Accept takes no argument.
}

func listen(cut context.Context, path string) (listener, error) {
	l, err := unixsocket.Listen(path)
	if err != nil {
		return listener{}, fmt.Errorf("cannot make a socket, so is the folder mounted writable, with room? %w", err)
	}
	return listener{l, cut}, nil
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.UnixListener.Accept()
	if err != nil {
		return nil, err
	}
	return &acceptedConn{conn, context.AfterFunc(l.cut, func() { _ = conn.Close() })}, nil
}

type acceptedConn struct {
	net.Conn
	release func() bool
}

func (c *acceptedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
