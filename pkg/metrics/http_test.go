package metrics

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// serve answers on a Unix socket until the test ends, and returns the log.
func serve(t *testing.T, e *Endpoints, socket string) *rig.Log {
	t.Helper()
	log := &rig.Log{}
	e.Log = slog.New(slog.NewTextHandler(log, nil))
	var running sync.WaitGroup
	running.Go(func() { e.Serve(t.Context(), "unix", socket) })
	t.Cleanup(running.Wait)
	return log
}

func awaitLiveness(t *testing.T, socket string) {
	t.Helper()
	rig.Eventually(t, func() error { return Probe(t.Context(), socket, "/healthz") })
}

func awaitLog(t *testing.T, log *rig.Log, text string) {
	t.Helper()
	rig.Await(t, "the log line "+text, func() bool { return log.Count(text) > 0 })
}

func TestServeWaitsForALiveSocketAndReplacesADeadOne(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	other, err := kubelet.Listen(socket)
	rig.Must(t, err)
	log := serve(t, newEndpoints(t, nil), socket)
	awaitLog(t, log, `level=WARN msg="cannot serve metrics and probes yet, as is usual during an upgrade`)

	rig.Must(t, other.Close()) // leaves the file, as a kill does
	awaitLiveness(t, socket)
	awaitLog(t, log, "serving metrics and probes")
}

func TestServeLeavesAFileThatIsNoSocket(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	writeFile(t, path, "data")
	awaitLog(t, serve(t, newEndpoints(t, nil), path), "metrics and probes")
	if data, err := os.ReadFile(path); string(data) != "data" {
		t.Errorf("the file has %q: %v", data, err)
	}
}

func TestServeNamesTheFlagsForABadAddressAndKeepsTrying(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "late/s")
	log := serve(t, newEndpoints(t, nil), socket)
	awaitLog(t, log, `level=ERROR msg="cannot serve metrics and probes: check --http-address and --probe-socket`)
	rig.Must(t, os.Mkdir(filepath.Dir(socket), 0o755))
	awaitLiveness(t, socket)
}
