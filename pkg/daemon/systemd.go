package daemon

import (
	"context"
	"io"
	"net"
	"time"
)

// notifySystemd lets kubelet's unit start, once the sockets that it will look for are there.
func (d *daemon) notifySystemd(ctx context.Context) {
	const interval = 10 * time.Millisecond
	for {
		if s, _ := d.published.Get(); s != nil && d.devicePlugin.Listening(s.Snapshot) {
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
