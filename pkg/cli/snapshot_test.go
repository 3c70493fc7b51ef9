package cli

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestSnapshotWritesNoArchiveToATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		rig.Missing(t, "a pseudo-terminal", err)
	}
	defer terminal.Close()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), plainName, "snapshot", "--host-root", newHost(t, 1).Root)
	command.Stdout = terminal
	command.Stderr = &stderr
	err = command.Run()
	if err == nil || !strings.Contains(stderr.String(), "a terminal cannot show the archive") {
		t.Errorf("it ends with %v after printing: %s", err, &stderr)
	}
}
