package main

import (
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The commands are tested in pkg/cli.

func TestMain(m *testing.M) {
	buildVersion = "v1.2.3"
	testscript.Main(m, map[string]func(){name: main})
}

func TestProgramHasItsNameAndTheLinkersVersion(t *testing.T) {
	const want = "k8s-rdma-shared-dp version v1.2.3\n"
	output, err := exec.CommandContext(t.Context(), name, "version").Output()
	if err != nil || string(output) != want {
		t.Errorf("it prints %q, with %v, want %q", output, err, want)
	}
}
