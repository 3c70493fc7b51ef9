package daemon

// The active instance gives its report on a Unix socket beside its saved state. So "explain" shows
// the very state that kubelet gets, with no option set, and never reads a stuck adapter a second time.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// freshnessTime bounds the wait for a new scan and a new read of the config. After it, the last state is reported.
	freshnessTime = 4 * time.Second
	// explainTime bounds a whole answer, which includes the waits for kubelet and the API server.
	explainTime = 10 * time.Second
)

// ErrNotRunning tells that no instance with these flags listens. 3488db8 never does.
var ErrNotRunning = errors.New("the plugin is not running")

// explainSocket returns the path of the socket of the installation with this hidden folder.
// Its name depends on the config's path, since an instance cannot answer for another file.
func (s Store) explainSocket(folder, configPath string) string {
	absolute, _ := filepath.Abs(configPath) // it fails only without a working folder
	return filepath.Join(filepath.Dir(s.statePath(folder)), "explain-"+hash(absolute)+".sock")
}

// AskRunning returns the report of the active instance that has this config file.
func (s Store) AskRunning(ctx context.Context, file File) (report.Explanation, error) {
	_, folder, _ := s.findHidden(file) // a state that cannot be read only means that there is no folder to look in
	if folder == "" && s.stateDir == "" {
		return report.Explanation{}, ErrNotRunning
	}
	conn, err := kubelet.Dial(ctx, s.explainSocket(folder, file.Path))
	if err != nil {
		return report.Explanation{}, ErrNotRunning
	}
	defer conn.Close()

	var r report.Explanation
	deadlineErr := conn.SetDeadline(time.Now().Add(explainTime))
	readErr := json.NewDecoder(conn).Decode(&r)
	if err := errors.Join(deadlineErr, readErr); err != nil {
		return report.Explanation{}, fmt.Errorf("the running plugin does not answer: %w", err)
	}
	return r, nil
}

// serveExplain listens at the path that the loop has set, until ctx ends. The path is empty unless this instance is active.
func (d *daemon) serveExplain(ctx context.Context) {
	var answers sync.WaitGroup
	defer answers.Wait()
	failures := journal.New(d.Log)
	for ctx.Err() == nil {
		path, changed := d.explainSocket.Get()
		if path == "" {
			failures.Set()
			awaitChange(ctx, changed, nil)
			continue
		}
		listener, err := listenAt(path)
		if err != nil {
			failures.Set(journal.Failure(slog.LevelWarn, "the socket for explain",
				"cannot make the socket for explain, so that command will read the node by itself", err))
			awaitChange(ctx, changed, time.After(wake.Until(wake.Tick)))
			continue
		}
		failures.Set()
		answers.Go(func() { d.acceptAll(ctx, listener, &answers) })
		d.awaitChangeOrRemoval(ctx, changed, path)
		_ = listener.Close() // the file stays, since a newer instance may have replaced it
	}
}

// awaitChange also returns when the timer fires. timer may be nil.
func awaitChange(ctx context.Context, changed <-chan struct{}, timer <-chan time.Time) {
	select {
	case <-ctx.Done():
	case <-changed:
	case <-timer:
	}
}

// awaitChangeOrRemoval also returns once someone has removed the socket, as by deleting
// the saved state. It looks after each refresh of the loop, so an idle plugin does not wake for it.
func (d *daemon) awaitChangeOrRemoval(ctx context.Context, changed <-chan struct{}, socket string) {
	for {
		_, refreshed := d.published.Get()
		if _, err := os.Lstat(socket); err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			return
		case <-refreshed:
		}
	}
}

// listenAt replaces the socket of an earlier instance.
func listenAt(path string) (*net.UnixListener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	_ = os.Remove(path) // if that fails for a socket that exists, so does Listen
	listener, err := kubelet.Listen(path)
	if err != nil {
		return nil, err
	}
	// The report names pods, so it is only for root, whatever the umask is.
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// acceptAll answers each connection with one report, until the listener is closed.
func (d *daemon) acceptAll(ctx context.Context, listener *net.UnixListener, answers *sync.WaitGroup) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // the process may have too many open files
			wake.Sleep(ctx, time.Second)
			continue
		}
		answers.Go(func() { d.answer(ctx, conn) })
	}
}

// answer writes nothing if the loop is stuck, since its last state may be long out of date.
func (d *daemon) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, explainTime)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()

	s := d.freshStatus(ctx)
	if d.ping(ctx) != nil {
		return
	}
	r := d.holders.Explain(d.current(s))
	r.Node, r.PluginVersion, r.Running = d.NodeName, d.Version, true
	_ = json.NewEncoder(conn).Encode(r) // the reader may have gone
}

// freshStatus asks for a full scan, and waits until the loop has taken in that scan and the config file as it is now.
func (d *daemon) freshStatus(ctx context.Context) *status {
	request := d.watcher.ScanInFull()
	file := d.Config.Read()
	deadline := time.After(freshnessTime)
	for {
		s, changed := d.published.Get()
		if s.scanRequest >= request && isStatusOf(s, file) {
			return s
		}
		select {
		case <-changed:
		case <-deadline:
			return s
		case <-ctx.Done():
			return s
		}
	}
}

// isStatusOf reports whether the loop has judged a file. A file that is refused for a reason outside
// its content, such as an error in reading it, leaves no trace of that content.
func isStatusOf(s *status, file File) bool {
	return s.Config.Describes(file.Name, file.Data) || s.Config.IsRefusedFromOutside()
}
