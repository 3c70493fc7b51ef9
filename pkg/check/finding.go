package check

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A Level is the weight of a finding.
type Level string

// The levels. Any Failure fails the check.
const (
	OK Level = "ok"
	// A Note is about something that many jobs do not need.
	Note    Level = "note"
	Warning Level = "warn"
	Failure Level = "FAIL"
)

// A Finding is one fact about the pod and, unless it is OK, the fix.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
}

func okf(format string, args ...any) Finding {
	return Finding{Level: OK, Text: fmt.Sprintf(format, args...)}
}

func notef(format string, args ...any) Finding {
	return Finding{Level: Note, Text: fmt.Sprintf(format, args...)}
}

func warningf(format string, args ...any) Finding {
	return Finding{Level: Warning, Text: fmt.Sprintf(format, args...)}
}

func failuref(format string, args ...any) Finding {
	return Finding{Level: Failure, Text: fmt.Sprintf(format, args...)}
}

// someOf joins the first few names for a finding, and counts the rest.
func someOf(names []string) string {
	const shown = 8
	return wording.Join(names, ", ", shown)
}

func hasLevel(findings []Finding, level Level) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == level })
}

// withoutRepeats keeps the first of equal findings. Two libraries often lead to the same finding.
func withoutRepeats(findings []Finding) []Finding {
	var distinct []Finding
	for _, f := range findings {
		if !slices.Contains(distinct, f) {
			distinct = append(distinct, f)
		}
	}
	return distinct
}
