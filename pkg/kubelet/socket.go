package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// at calls use with an address for a socket. An address holds 107 bytes, so a
// longer path is reached through a descriptor of its folder.
func at(path string, use func(address string) error) error {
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

// Listen makes a socket that stays when the listener closes: by then the address may lead elsewhere.
func Listen(path string) (l *net.UnixListener, err error) {
	err = at(path, func(address string) error {
		if l, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"}); err == nil {
			l.SetUnlinkOnClose(false)
		}
		return err
	})
	return l, err
}

// Dial connects to a socket.
func Dial(ctx context.Context, path string) (conn net.Conn, err error) {
	err = at(path, func(address string) error {
		conn, err = (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "unix", address)
		return err
	})
	return conn, err
}

// Knock returns nil if something listens on the socket.
func Knock(ctx context.Context, path string) error {
	conn, err := Dial(ctx, path)
	if err != nil {
		return err
	}
	return conn.Close()
}

// knockOrRemove is [Knock], and removes a socket whose process is gone. If the
// removal fails, that is the error.
func knockOrRemove(ctx context.Context, path string) error {
	// A new socket refuses between bind and listen, so only one that was old before the knock is dead.
	info, err := os.Lstat(path)
	old := err == nil && time.Since(info.ModTime()).Abs() >= time.Second
	if err = Knock(ctx, path); errors.Is(err, syscall.ECONNREFUSED) && old {
		return cmp.Or(os.Remove(path), err)
	}
	return err
}

// GRPC returns a client, which connects at its first call.
func GRPC(path string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return Dial(ctx, path) }))
}
