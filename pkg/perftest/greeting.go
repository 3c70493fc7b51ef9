package perftest

// The two ends of a transfer first greet each other, on the TCP port that perftest uses afterwards. perftest
// alone would wait for minutes behind a NetworkPolicy, and its output would not tell that from a dead fabric.
// The connection stays open, so each end also learns when the other has ended.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const retryInterval = 200 * time.Millisecond

var errNoGreeting = errors.New("the pods cannot connect to each other over TCP, on the cluster's network: " +
	"allow that between the test's pods, for example in a NetworkPolicy")

// greet returns the connection to the other end.
func (t transfer) greet(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, t.patience)
	defer cancel()
	if t.Sends {
		return t.callReceiver(ctx)
	}
	return t.awaitSender(ctx)
}

// callReceiver tries until the receiver listens.
func (t transfer) callReceiver(ctx context.Context) (net.Conn, error) {
	for {
		var dialer net.Dialer
		if conn, err := dialer.DialContext(ctx, "tcp", t.Receiver.String()); err == nil {
			fmt.Fprintln(conn, t.ID)
			if t.hears(ctx, conn) {
				return conn, nil
			}
			conn.Close()
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return nil, errNoGreeting
		}
	}
}

// awaitSender answers only once the port is free again for perftest.
func (t transfer) awaitSender(ctx context.Context) (net.Conn, error) {
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp", t.Receiver.String())
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return nil, errNoGreeting
		}
		if t.hears(ctx, conn) {
			listener.Close()
			fmt.Fprintln(conn, t.ID)
			return conn, nil
		}
		conn.Close() // it is a stranger, or the end of an earlier transfer
	}
}

// hears reports whether the other end names this transfer.
func (t transfer) hears(ctx context.Context, conn net.Conn) bool {
	const longestLine = 256
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	line, _ := bufio.NewReader(io.LimitReader(conn, longestLine)).ReadString('\n')
	return line == t.ID+"\n"
}
