package cluster

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestAnExampleHasOnlyTheOutputThatFollowsItsScript(t *testing.T) {
	page := t.TempDir() + "/page.md"
	const text = "# Title\n\n## First\n\n```sh\none\n```\n\n```text\n1\n```\n\n```sh\ntwo\n```\n\nWords.\n\n```text\nother\n```\n\n## Second\n\n```sh\nthree\n```\n"
	rig.Must(t, os.WriteFile(page, []byte(text), 0o600))
	got, err := Examples(page)
	rig.Must(t, err)
	want := []Example{
		{Heading: "First", Script: "one\n", Output: "1\n"},
		{Heading: "First", Script: "two\n"},
		{Heading: "Second", Script: "three\n"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	if script, err := Steps(page, "Second"); script != "three\n" || err != nil {
		t.Errorf("the steps are %q, with the error %v", script, err)
	}
	if _, err := Steps(page, "Title"); err == nil {
		t.Error("a heading without a shell block has steps")
	}
}

func TestAScriptThatLooksLikeAHeadingIsNotDroppedInSilence(t *testing.T) {
	page := t.TempDir() + "/page.md"
	rig.Must(t, os.WriteFile(page, []byte("# Title\n\n```sh\n# a comment\none\n```\n"), 0o600))
	if examples, err := Examples(page); err == nil {
		t.Errorf("got %v, and no error", examples)
	}
}

func TestAnOutputMustBeTheOneThatIsShown(t *testing.T) {
	for _, c := range []struct {
		name, shown, output string
		want                bool
	}{
		{name: "other spacing", shown: "a  b\n\nc\n", output: " a b\nc", want: true},
		{name: "another number", shown: "2 of 2\n", output: "1 of 2\n"},
		{name: "a line more at the start", shown: "b\n", output: "a\nb\n"},
		{name: "a line more at the end", shown: "a\n", output: "a\nb\n"},
		{name: "a dot is no wildcard", shown: "10.2\n", output: "1012\n"},
		{name: "no output is shown", output: "error\n"},
		{name: "a placeholder", shown: "rate <a number> Gb/s\n", output: "rate 0.04 Gb/s\n", want: true},
		{name: "a placeholder ends with its line", shown: "<text>\n", output: "a\nb\n"},
		{name: "lines that are left out", shown: "a\n...\nd\n", output: "a\nb\nc\nd\n", want: true},
		{name: "a missing line after those", shown: "a\n...\nd\n", output: "a\nb\nc\n"},
	} {
		if got := (Example{Output: c.shown}).Matches(c.output); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
