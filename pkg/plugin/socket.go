package plugin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// socketName matches rdma-RESOURCE-INSTANCE-ATTEMPT.sock. Hashes keep it short,
// and keep users' text out of paths.
var socketName = regexp.MustCompile(`^rdma-([0-9a-f]{10})-([0-9a-f]{6})-[0-9a-z]+\.sock$`)

// anySocketName matches what differs between two reports of the same failure.
var anySocketName = regexp.MustCompile(`(/proc/self/fd/\d+/)?rdma-[0-9a-z-]+\.sock`)

func resourceHash(resource string) string {
	sum := sha256.Sum256([]byte(resource))
	return fmt.Sprintf("%x", sum[:5])
}

// atSocket calls use with an address for a socket. An address holds 107 bytes,
// so a longer path is reached through a descriptor of its folder.
func atSocket(path string, use func(address string) error) error {
	const maxAddress = 107
	if len(path) <= maxAddress {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Dial connects to a Unix socket, however long its path.
func Dial(ctx context.Context, path string) (conn net.Conn, err error) {
	err = atSocket(path, func(address string) error {
		conn, err = (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "unix", address)
		return err
	})
	return conn, err
}

// knock returns nil if something listens on the socket.
func knock(ctx context.Context, path string) error {
	conn, err := Dial(ctx, path)
	if err != nil {
		return err
	}
	return conn.Close()
}

// A listener closes its connections when cut ends. gRPC's Stop would wait two
// minutes for a client that has connected and says nothing.
type listener struct {
	*net.UnixListener
	cut context.Context //nolint:containedctx // Accept takes no argument.
}

func listen(cut context.Context, path string) (listener, error) {
	l := listener{cut: cut}
	err := atSocket(path, func(address string) (err error) {
		l.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		return err
	})
	if err != nil {
		return l, fmt.Errorf("cannot make a socket, so is the folder mounted writable, with room? %w", err)
	}
	l.SetUnlinkOnClose(false) // the address may no longer lead to the path
	return l, nil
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
