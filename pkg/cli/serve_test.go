package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// awaitStream waits until kubelet has a live stream of rdma/ib, and has had at least that many.
func awaitStream(t *testing.T, k *fakekubelet.Kubelet, streams int) {
	t.Helper()
	rig.Await(t, "a stream", func() bool {
		state := k.State("rdma/ib")
		return state.Live && state.Streams >= streams
	})
}

func TestDaemonRestartsOnSIGHUPAndStopsCleanlyOnOtherSignals(t *testing.T) {
	for _, stopSignal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		t.Run(stopSignal.String(), func(t *testing.T) {
			t.Parallel()
			h := newHost(t, 1)
			k := startKubelet(t, h)
			flags := []string{"-host-root", h.Root, "-config-file", defaultConfig}
			killed := startPlugin(t, flags...)
			awaitStream(t, k, 1)
			_ = killed.Stop(syscall.SIGKILL)

			plugin := startPlugin(t, flags...)
			awaitStream(t, k, 2)
			for range 500 {
				_ = plugin.Signal(syscall.SIGHUP)
			}
			awaitStream(t, k, 3)
			awaitLog(t, plugin, "restart was asked")
			rig.Await(t, "the removal of the killed instance's sockets", func() bool {
				sockets, _ := filepath.Glob(k.PluginDir() + "/rdma-*")
				return len(sockets) == 2
			})
			rig.Must(t, plugin.Stop(stopSignal))
		})
	}
}

func TestStderrThatIsFullOrClosedStopsNothing(t *testing.T) {
	tests := []struct {
		name  string
		block func(reader, writer *os.File)
	}{
		{
			name: "full",
			block: func(_, writer *os.File) {
				_ = writer.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
				_, _ = writer.Write(make([]byte, 4<<20))
			},
		},
		{
			name:  "closed",
			block: func(reader, _ *os.File) { _ = reader.Close() },
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, 1)
			k := startKubelet(t, h)
			reader, writer, err := os.Pipe()
			rig.Must(t, err)
			defer writer.Close()
			defer reader.Close()
			test.block(reader, writer)

			ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
			defer cancel()
			command := exec.CommandContext(ctx, plainName, "--host-root", h.Root, "--config-file", defaultConfig)
			command.Stderr = writer
			rig.Must(t, command.Start())
			rig.Await(t, "healthy slots", func() bool { return len(k.State("rdma/ib").Healthy()) > 0 })
			rig.Must(t, errors.Join(command.Process.Signal(syscall.SIGTERM), command.Wait()))
		})
	}
}

func TestHeapShrinksUnlessTheOperatorSetsGOGC(t *testing.T) {
	const percentAtStart = 200
	tests := []struct {
		name        string
		gogc        string
		wantPercent int
	}{
		{name: "unset", gogc: "", wantPercent: 50},
		{name: "set", gogc: "200", wantPercent: percentAtStart},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("GOGC", test.gogc)
			original := debug.SetGCPercent(percentAtStart)
			shrinkHeap()
			percent := debug.SetGCPercent(original)
			if percent != test.wantPercent {
				t.Errorf("the GC percent is %d, want %d", percent, test.wantPercent)
			}
		})
	}
}
