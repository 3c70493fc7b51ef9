package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

// loopTimeout is how long the daemon's loop may take to answer.
const loopTimeout = 5 * time.Second

// probeHandler answers "ok" if a check passes, and with the error of the check otherwise.
func probeHandler(check func(context.Context) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// live checks that the daemon's loop answers. It does not check kubelet, which a restart of the plugin would not fix.
func (e *Endpoints) live(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loopTimeout)
	defer cancel()
	if e.Ping(ctx) != nil {
		return errors.New("the main loop is not responsive")
	}
	return nil
}

// ready returns the reasons for which the instance is not ready, one on each line.
func (e *Endpoints) ready(context.Context) error {
	state := e.State()
	switch {
	case state == nil:
		return errors.New("the host has not been scanned yet")
	case len(state.Unready) > 0:
		return errors.New(strings.Join(state.Unready, "\n"))
	}
	return nil
}

// Probe requests a route, such as /readyz, from the instance behind a Unix socket.
// If the probe fails, the error has the text of the answer.
func Probe(ctx context.Context, socket, route string) error {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return kubelet.Dial(ctx, socket) }
	client := http.Client{
		Timeout:   2 * loopTimeout,
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+route, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("the plugin does not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(body)))
	}
	return err
}
