package cdi

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichFilesAreWrittenAndRemoved(t *testing.T) {
	f := newFixture(t)
	settled, empty := f.sync(whole), f.sync(strings.Replace(whole, "ib*", "none", 1))
	waiting, skipped := *settled, *settled
	waiting.Waiting, skipped.Skipped = []string{"rdma/x"}, []string{"rdma/x"}
	ib := fileName(settled.Pools[0])
	short := strings.NewReplacer(ib, "ib", originalFile, "original")
	inherited, others := fileState{inherited: true}, fileState{inherited: true, othersOwn: true}

	for name, c := range map[string]struct {
		plan plan
		want string
	}{
		"an empty folder":                      {makePlan(settled, folder{}), "[ib original] []"},
		"what we wrote and no longer want":     {makePlan(&waiting, folder{files: map[string]fileState{"old": {}}}), "[ib original] [old]"},
		"a predecessor's":                      {makePlan(settled, folder{files: map[string]fileState{"old": inherited, ib: inherited}}), "[ib original] [old]"},
		"a running instance's":                 {makePlan(settled, folder{files: map[string]fileState{"old": others}}), "[ib original] []"},
		"one that was in use at start":         {makePlan(settled, folder{files: map[string]fileState{"old": {inherited: true, wasInUse: true}}}), "[ib original] []"},
		"while a pool waits for labels":        {makePlan(&waiting, folder{files: map[string]fileState{"old": inherited, originalFile: inherited}}), "[ib] []"},
		"while a pool is faulty":               {makePlan(&skipped, folder{files: map[string]fileState{"old": inherited}}), "[ib original] []"},
		"a pool that has lost all its devices": {makePlan(empty, folder{files: map[string]fileState{ib: inherited, originalFile: {}}}), "[] [ib original]"},
	} {
		var written []string
		for _, spec := range c.plan.write {
			written = append(written, spec.name)
		}
		if got := short.Replace(fmt.Sprint(written, c.plan.remove)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
