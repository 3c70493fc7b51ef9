package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestProbe(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "probe.sock")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	rig.Must(t, err)
	liveButNotReady := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			http.Error(w, fmt.Sprintf("%s fails", r.URL.Path), http.StatusServiceUnavailable)
		}
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: liveButNotReady}}
	server.Start()
	defer server.Close()

	tests := []struct {
		name        string
		args        []string
		wantFailure string
	}{
		{name: "live", args: []string{"live", "--probe-socket", socket}},
		{name: "ready", args: []string{"ready", "--probe-socket", socket}, wantFailure: "/readyz fails"},
		{name: "no plugin", args: []string{"ready", "--probe-socket", socket + "2"}, wantFailure: "does not answer"},
		{name: "no socket", args: []string{"ready"}, wantFailure: "set --probe-socket or PROBE_SOCKET"},
		{name: "no question", args: []string{"--probe-socket", socket}, wantFailure: "write probe ready"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			output, err := runCommand(t, append([]string{"probe"}, test.args...)...)
			hasFailed := err != nil
			if hasFailed != (test.wantFailure != "") || !strings.Contains(output, test.wantFailure) {
				t.Errorf("want %q, and it ends with %v after printing: %s", test.wantFailure, err, output)
			}
		})
	}
}
