package check

import "testing"

func TestAProgramCountsOnlyIfItRunsToItsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		script, path string
		other        bool
		output       string
		ran          bool
	}{
		"it succeeds":             {script: "echo a", path: "/bin:/opt/bin", output: "a\n", ran: true},
		"it fails":                {script: "echo a; exit 1", path: "/opt/bin", output: "a\n", ran: true},
		"it is killed":            {script: "kill -KILL $$", path: "/opt/bin"},
		"it is not in PATH":       {script: "echo a", path: "/bin"},
		"its folder is relative":  {script: "echo a", path: "opt/bin"},
		"it is another container": {script: "echo a", path: "/opt/bin", other: true},
	} {
		f := newFixture(t)
		f.addProgram("tool", c.script)
		f.set("PATH=" + c.path)
		f.Other = c.other
		if output, ran := f.run("tool"); output != c.output || ran != c.ran {
			t.Errorf("%s: got %q, %t", name, output, ran)
		}
	}
}
