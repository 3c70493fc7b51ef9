package kubelet

import (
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

// withAddress calls use with an address for the socket at path. The kernel takes an address
// of at most 107 bytes. For a longer path, the address goes through a descriptor of the folder.
func withAddress(path string, use func(address string) error) error {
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

// Listen makes a socket. Closing the listener does not remove the socket's file,
// since by then an address that goes through a descriptor may lead to another folder.
func Listen(path string) (*net.UnixListener, error) {
	var listener *net.UnixListener
	err := withAddress(path, func(address string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// Dial connects to a socket.
func Dial(ctx context.Context, path string) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: time.Second}
	err = withAddress(path, func(address string) error {
		conn, err = dialer.DialContext(ctx, "unix", address)
		return err
	})
	return conn, err
}

// Knock connects to a socket, and disconnects at once. It returns nil if something listens on the socket.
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
	// A new socket also refuses connections, between bind and listen.
	// So a socket counts as dead only if it was old before the knock.
	info, err := os.Lstat(path)
	isOld := err == nil && time.Since(info.ModTime()).Abs() >= time.Second

	knockErr := Knock(ctx, path)
	isDead := isOld && errors.Is(knockErr, syscall.ECONNREFUSED)
	if !isDead {
		return knockErr
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	return knockErr
}

// exists reports whether there is a file of any kind at path.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// GRPC returns a client for a socket. The client connects at its first call.
func GRPC(path string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return Dial(ctx, path) }))
}
