package hookturn

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyACallAfterTheProgramsFirstEndsEarly(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config.json")
	const hooks = `{"hooks": {"createRuntime": [
		{"args": ["/other", "hook", "a"]}, {}, {"args": ["/own", "check", "b"]},
		{"args": ["/own", "hook", "first"]}, {"args": ["/own", "hook", "second"]}, {"args": ["/own", "hook", "first"]}]}}`
	if err := os.WriteFile(config, []byte(hooks), 0o644); err != nil {
		t.Fatal(err)
	}
	for task, want := range map[string]bool{"first": false, "second": true, "unknown": false} {
		if got := isLaterCall([]string{"/own", "hook", task}, config); got != want {
			t.Errorf("for the task %s, got %t", task, got)
		}
	}
	if isLaterCall([]string{"/own", "hook", "second"}, config+".absent") {
		t.Error("a call from another folder ends early")
	}
}
