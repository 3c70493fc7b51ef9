package main

import (
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestTheManualShowsTheRealOutput(t *testing.T) {
	var out strings.Builder
	rig.Must(t, run(t.Context(), &out))

	// On a live cluster, status has no note about the source of its reports.
	_, status, _ := strings.Cut(out.String(), "compares them all:")
	status = strings.ReplaceAll(status, "\n  ", "\n")
	status = strings.Replace(status, "Reports that come from files, and not from a running plugin: 8.\n", "", 1)

	for page, want := range map[string]string{"docs/concepts.md": "\n" + out.String(), "docs/accept.md": status, "README.md": status} {
		text, err := os.ReadFile("../../" + page)
		rig.Must(t, err)
		if want == "" || !strings.Contains(string(text), want+"```") {
			t.Errorf("%s should show:%s", page, want)
		}
	}
}
