package report

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
)

func TestConfigLogsItsProblemsAndItsReloads(t *testing.T) {
	good := statusOf(entry("ib", ""))
	for name, c := range map[string]struct {
		before, now config.Status
		wantStarts  []string
	}{
		"the first config": {now: good},
		"an edit": {
			before: good, now: statusOf(entry("other", "")),
			wantStarts: []string{`level=INFO msg="reloaded the config" hash=`},
		},
		"a refused edit": {
			before: good, now: good.Refusing("a typo"),
			wantStarts: []string{`level=ERROR msg="keeping the last good config" cause="a typo"`},
		},
		"the end of a refusal": {
			before: good.Refusing("a typo"), now: good,
			wantStarts: []string{`level=INFO msg="reloaded the config"`},
		},
		"a refused first config": {
			now:        config.Status{}.Refusing("a typo"),
			wantStarts: []string{`level=ERROR msg="the config cannot be used" cause="a typo"`},
		},
		"the embedded default": {
			now:        config.Status{}.After(config.ParseVersion(config.Embedded, good.InForce.Data)),
			wantStarts: []string{`level=INFO msg="there is no config file`},
		},
		"no pool": {
			now:        config.Status{InForce: config.Version{Config: &config.Config{}}},
			wantStarts: []string{`level=INFO msg="the config has no pool`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectStarts(t, logged(ConfigEntries(c.before), ConfigEntries(c.now)), c.wantStarts)
		})
	}
}

func TestProblemOfTheConfigIsNotLoggedAgainWhenItOnlyMoves(t *testing.T) {
	onLine := func(line int) []journal.Entry {
		status := statusOf(entry("ib", ""))
		status.InForce.Problems = []config.Problem{
			{File: "f", Line: line, Column: 1, Message: "odd"},
			{File: "f", Line: line, Column: 2, Message: "wrong", Fault: true},
		}
		return ConfigEntries(status)
	}
	expectEqual(t, logged(onLine(1)), []string{
		`level=WARN msg="check the config" cause="f:1:1: warning: odd"`,
		`level=ERROR msg="skipping a faulty part of the config" cause="f:1:2: wrong"`,
	})
	expectEqual(t, logged(onLine(1), onLine(2)), nil)
}
