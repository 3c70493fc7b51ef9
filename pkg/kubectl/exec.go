package kubectl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
)

// fileMiB is the most that is read of one report, snapshot or log.
const fileMiB = 32

var (
	errTimeout  = errors.New("no answer in time")
	errTooLarge = fmt.Errorf("it has more than %d MiB", fileMiB)
)

var forbiddenUpgrade = regexp.MustCompile(`^unable to upgrade connection: .* is forbidden`)

// A container is one in which a command can run.
type container struct{ namespace, pod, name string }

// An execOutput is what a command has printed, also if it has failed or has not ended.
type execOutput struct{ stdout, stderr []byte }

// exec runs a command. It returns within the timeout, with [errTimeout] if the command has not ended.
func (c *cluster) exec(ctx context.Context, in container, command ...string) (execOutput, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, errTimeout)
	defer cancel()

	// While SPDY waits for the server's first answer, it ignores the context. So nothing waits for this goroutine.
	var stdout, stderr limitedBuffer
	ended := make(chan error, 1)
	go func() {
		ended <- c.stream(ctx, in, command, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
	}()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
		err = ctx.Err()
	}

	output := execOutput{stdout: stdout.bytes(), stderr: stderr.bytes()}
	switch {
	case stdout.isCut():
		return execOutput{}, fmt.Errorf("read its output: %w", errTooLarge)
	case err != nil && ctx.Err() != nil:
		return output, context.Cause(ctx)
	}
	return output, err
}

// stream uses WebSocket, and SPDY where the API server or a proxy refuses that, as kubectl does.
func (c *cluster) stream(ctx context.Context, in container, command []string, streams remotecommand.StreamOptions) error {
	options := &corev1.PodExecOptions{Container: in.name, Command: command, Stdout: true, Stderr: true}
	url := c.core.RESTClient().Post().Namespace(in.namespace).Resource("pods").Name(in.pod).
		SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	webSocket, webSocketErr := remotecommand.NewWebSocketExecutor(c.config, http.MethodGet, url.String())
	spdy, spdyErr := remotecommand.NewSPDYExecutor(c.config, http.MethodPost, url)
	if err := errors.Join(webSocketErr, spdyErr); err != nil {
		return err
	}

	err := webSocket.StreamWithContext(ctx, streams)
	if !httpstream.IsUpgradeFailure(err) && !httpstream.IsHTTPSProxyError(err) {
		return err
	}
	// WebSocket needs the verb "get", and SPDY only "create". So it is SPDY that tells of a missing right, and its error is plain text.
	err = spdy.StreamWithContext(ctx, streams)
	if err != nil && forbiddenUpgrade.MatchString(err.Error()) {
		return right{verb: "create", resource: "pods/exec", namespace: in.namespace}
	}
	return err
}

// A limitedBuffer drops what comes after [fileMiB]. It is safe for concurrent use.
type limitedBuffer struct {
	mu      sync.Mutex
	content bytes.Buffer
	cut     bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cut = b.cut || b.content.Len()+len(p) > fileMiB<<20
	if b.cut {
		return 0, errTooLarge
	}
	return b.content.Write(p)
}

// bytes returns what has been written so far. Later writes only append to that.
func (b *limitedBuffer) bytes() []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.content.Bytes()
}

func (b *limitedBuffer) isCut() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cut
}
