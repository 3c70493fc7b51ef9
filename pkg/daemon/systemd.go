package daemon

import (
	"context"
	"io"
	"net"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// notifySystemd lets kubelet's unit start, once the sockets that it will look for are there.
func (d *daemon) notifySystemd(ctx context.Context) {
	const interval = 10 * time.Millisecond
	for !d.isReadyForKubelet() {
		if !wake.Sleep(ctx, interval) {
			return
		}
	}
	if err := sendReady(ctx, d.NotifySocket); err != nil {
		d.Log.Error("cannot tell systemd that the plugin has started", "cause", err)
	}
}

// isReadyForKubelet is false while an adapter still waits to join its pool, since kubelet would fail that adapter's pods.
func (d *daemon) isReadyForKubelet() bool {
	s, _ := d.published.Get()
	if s == nil {
		return false
	}
	isWaiting := func(p pool.Problem) bool { return p.Cause.Meaning().Normal }
	return d.devicePlugin.Listening(s.Snapshot) && !slices.ContainsFunc(s.Blocking(), isWaiting)
}

func sendReady(ctx context.Context, socket string) error {
	conn, err := (&net.Dialer{}).DialContext(ctx, "unixgram", socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, "READY=1")
	return err
}
