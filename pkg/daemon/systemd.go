package daemon

import (
	"context"
	"io"
	"net"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// notifySystemd lets kubelet's unit start, once the sockets that it will look for are there.
func (d *daemon) notifySystemd(ctx context.Context) {
	const interval = 10 * time.Millisecond
	// kubelet would fail the pods of an adapter that still waits to join its pool.
	isWaiting := func(p pool.Problem) bool { return p.Cause == pool.Unnamed || p.Cause == pool.AwaitingRoute }
	for {
		if s, _ := d.published.Get(); s != nil && d.devicePlugin.Listening(s.Snapshot) && !slices.ContainsFunc(s.Problems(), isWaiting) {
			break
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "unixgram", d.NotifySocket)
	if err == nil {
		defer conn.Close()
		_, err = io.WriteString(conn, "READY=1")
	}
	if err != nil {
		d.Log.Error("cannot tell systemd that the plugin has started", "cause", err)
	}
}
