package perftest

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
)

// A transfer is one end of a transfer.
type transfer struct {
	fabrictest.Task
	settings
	root string
}

var errPeerHasEnded = errors.New(fabrictest.PeerHasEnded)

func (t transfer) run(ctx context.Context) fabrictest.Measurement {
	conn, err := t.greet(ctx)
	if err != nil {
		return fabrictest.Measurement{Untested: err.Error()}
	}
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_, _ = io.Copy(io.Discard, conn) // it returns when either end closes the connection
		select {
		case <-time.After(t.patience / 4): // this end may still be about to print its result
			stop(errPeerHasEnded)
		case <-ctx.Done():
		}
	})
	defer watcher.Wait()
	defer conn.Close()
	defer stop(nil)

	for {
		output, err := t.runPerftest(ctx)
		// The receiver's perftest needs a moment until it listens, and the sender's tries only once.
		isTooEarly := strings.Contains(output, "Couldn't connect to")
		if !isTooEarly || ctx.Err() != nil {
			return t.measurementOf(output, err, context.Cause(ctx))
		}
		time.Sleep(retryInterval)
	}
}

// runPerftest returns what perftest has printed on both streams.
func (t transfer) runPerftest(ctx context.Context) (string, error) {
	var output strings.Builder
	command := exec.CommandContext(ctx, program, t.arguments(t.Task)...)
	command.Stdout, command.Stderr = &output, &output
	command.WaitDelay = time.Second
	err := startNear(t.root, t.Port.NUMANode, command)
	if err == nil {
		err = command.Wait()
	}
	return output.String(), err
}
