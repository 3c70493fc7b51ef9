package rig

import (
	"os"
	"testing"
)

// Missing ends a test that needs something which this machine does not have. The test is skipped,
// so that "make test" needs only Go. In CI it fails, so that no test can go unrun for ever.
func Missing(t *testing.T, what string, cause error) {
	t.Helper()
	end := t.Skipf
	if os.Getenv("CI") != "" {
		end = t.Fatalf
	}
	end("this test needs %s: %v", what, cause)
}
