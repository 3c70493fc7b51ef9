package cli

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestSignalEndsExplainAndRemovesTheUnpackedSnapshot(t *testing.T) {
	h := newHost(t, 1)
	snapshot := filepath.Join(t.TempDir(), "node.tar.gz")
	rig.Must(t, exec.CommandContext(t.Context(), plainName, "snapshot", "--host-root", h.Root, snapshot).Run())
	largeArchive := filepath.Join(t.TempDir(), "large.tar.gz")
	rig.Must(t, os.WriteFile(largeArchive, unfinishedArchive(t, 5000), 0o644))

	tests := []struct {
		name string
		args []string
		// input goes to standard input, which then stays open.
		input []byte
		// signal is sent as soon as the entry signalAt has been unpacked.
		signal   syscall.Signal
		signalAt string
	}{
		{
			name:     "while it writes files",
			args:     []string{"--host-root", largeArchive},
			signal:   syscall.SIGTERM,
			signalAt: "file-100",
		},
		{
			name:     "while it waits for the rest of the archive",
			args:     []string{"--host-root", "/dev/stdin"},
			input:    unfinishedArchive(t, 3),
			signal:   syscall.SIGINT,
			signalAt: "file-2",
		},
		{
			name:     "while it waits for the config",
			args:     []string{"--host-root", snapshot, "-"},
			signal:   syscall.SIGTERM,
			signalAt: "sys",
		},
		{
			name:     "while the gate waits for the config in force",
			args:     []string{"--host-root", snapshot, "--diff", defaultConfig, "--config-file", "/dev/stdin"},
			signal:   syscall.SIGHUP,
			signalAt: "sys",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			catchInThisProcess(t, test.signal)
			ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
			defer cancel()
			tempDir := t.TempDir()
			command := exec.CommandContext(ctx, plainName, append([]string{"explain"}, test.args...)...)
			command.Env = append(os.Environ(), "TMPDIR="+tempDir)
			var stdout bytes.Buffer
			command.Stdout = &stdout
			stdin, err := command.StdinPipe()
			rig.Must(t, err)
			rig.Must(t, command.Start())
			_, err = stdin.Write(test.input)
			rig.Must(t, err)
			rig.Await(t, test.signalAt, func() bool {
				found, _ := filepath.Glob(filepath.Join(tempDir, "*", test.signalAt))
				return len(found) > 0
			})

			rig.Must(t, command.Process.Signal(test.signal))
			err = command.Wait()

			if command.ProcessState.Sys().(syscall.WaitStatus).Signal() != test.signal {
				t.Errorf("it ends with %v, want the signal %v", err, test.signal)
			}
			if stdout.Len() > 0 {
				t.Errorf("it prints an answer: %s", &stdout)
			}
			if left, _ := os.ReadDir(tempDir); len(left) > 0 {
				t.Errorf("it leaves %v", left)
			}
		})
	}
}

// catchInThisProcess makes sure that a child does not inherit an ignored signal, as it would under nohup.
func catchInThisProcess(t *testing.T, s syscall.Signal) {
	t.Helper()
	if signal.Ignored(s) {
		signal.Notify(make(chan os.Signal, 1), s)
		t.Cleanup(func() { signal.Ignore(s) })
	}
}

// unfinishedArchive returns the start of a tar.gz, with empty files that are named file-0, file-1 and so on.
func unfinishedArchive(t *testing.T, files int) []byte {
	t.Helper()
	var data bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&data, gzip.BestSpeed)
	rig.Must(t, err)
	archive := tar.NewWriter(compressor)
	for i := range files {
		rig.Must(t, archive.WriteHeader(&tar.Header{Name: fmt.Sprint("file-", i), Mode: 0o644}))
	}
	rig.Must(t, compressor.Flush())
	return data.Bytes()
}
