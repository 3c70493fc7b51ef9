package cli

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestSnapshotWritesNoArchiveToATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skip("there is no pseudo-terminal:", err)
	}
	defer terminal.Close()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), plainName, "snapshot", "--host-root", newHost(t, 1).Root)
	command.Stdout = terminal
	command.Stderr = &stderr
	err = command.Run()
	if err == nil || !strings.Contains(stderr.String(), "a terminal would garble the archive") {
		t.Errorf("it ends with %v after printing: %s", err, &stderr)
	}
}
