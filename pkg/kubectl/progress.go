package kubectl

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/cli-runtime/pkg/printers"
)

// workers is how many nodes are asked at the same time. Each exec holds a connection of the API server.
const workers = 64

// inParallel calls work for each index below n, and returns when all calls have. It starts none once ctx has ended.
// If out is a terminal, it shows meanwhile how far the work is.
func inParallel(ctx context.Context, out io.Writer, title string, n int, work func(i int)) {
	var next, done atomic.Int64
	if printers.IsTerminal(out) {
		stop := showProgress(out, func() string { return fmt.Sprintf("%s: %d of %d", title, done.Load(), n) })
		defer stop()
	}
	var running sync.WaitGroup
	for range min(workers, n) {
		running.Go(func() {
			for ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= n {
					return
				}
				work(i)
				done.Add(1)
			}
		})
	}
	running.Wait()
}

// showProgress keeps one line of a terminal up to date. stop wipes that line.
func showProgress(terminal io.Writer, line func() string) (stop func()) {
	const interval = 100 * time.Millisecond
	stopped := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			text := line()
			fmt.Fprint(terminal, "\r", text)
			select {
			case <-time.After(interval):
			case <-stopped:
				fmt.Fprint(terminal, "\r", strings.Repeat(" ", len(text)), "\r")
				return
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}
