package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

// Probe asks the instance behind a Unix socket for a route, and returns its complaint.
func Probe(ctx context.Context, socket, route string) error {
	client := http.Client{Timeout: 2 * loopTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return kubelet.Dial(ctx, socket) },
	}}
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
