package kubectl

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func writeFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		rig.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func statusFrom(t *testing.T, path string) result {
	t.Helper()
	return runProgram(t.Context(), t, "kubectl-rdma", "status", "--from", path)
}

// pack makes an archive of a folder with tar, as a user would.
func pack(t *testing.T, dir string) string {
	t.Helper()
	archive := filepath.Join(t.TempDir(), "packed.tar.gz")
	rig.Must(t, exec.CommandContext(t.Context(), "tar", "-czhf", archive, "--hard-dereference", "-C", filepath.Dir(dir), filepath.Base(dir)).Run())
	return archive
}

func TestTwoDumpsAreNeverTakenForOne(t *testing.T) {
	sound := jsonOf(soundReport())
	dir := writeFolder(t, map[string]string{"before/nodes/a/explain.json": sound, "after/nodes/a/explain.json": sound})
	statusFrom(t, dir).expect(2, "has no file nodes/NAME/explain.json")
	statusFrom(t, pack(t, dir)).expect(2, "it has two dumps", "before/nodes", "after/nodes")
}

func TestAFolderNeedsOnlyTheReportsAsPeopleSaveThem(t *testing.T) {
	byHand := soundReport()
	byHand.Running = false
	asPowerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(jsonOf(byHand) + "\r\n")
	rig.Must(t, err)
	dir := writeFolder(t, map[string]string{
		"nodes/a/explain.json":    jsonOf(byHand),
		"nodes/b/explain.json":    "\ufeff" + jsonOf(byHand),
		"nodes/100%/explain.json": asPowerShell,
		"nodes/a/notes.txt":       "anything",
		"nodes/.DS_Store":         "anything",
	})
	rig.Must(t, os.Symlink("a", dir+"/nodes/link"))
	statusFrom(t, dir).expect(0, "4 nodes: no problem")
	statusFrom(t, dir+"/nodes/").expect(0, "4 nodes: no problem")

	rig.Must(t, os.Mkdir(dir+"/nodes/empty", 0o755))
	statusFrom(t, dir).expect(2, "empty unknown its folder has no explain.json", "5 nodes")
	expectEqual(t, statusFrom(t, pack(t, dir)).expect(2, "empty unknown").stderr, "")
}

func TestADamagedFileMakesOnlyItsNodeUnknown(t *testing.T) {
	sound := jsonOf(soundReport())
	statusFrom(t, writeFolder(t, map[string]string{
		"nodes/a/explain.json": sound,
		"nodes/b/explain.json": sound[:len(sound)/2],
		"nodes/c/explain.txt":  "text",
		"nodes/d/explain.json": sound,
		"nodes/d/node.json":    "[]",
		"nodes/e/explain.json": strings.Repeat(" ", fileMiB<<20) + sound,
		"nodes/f/explain.json": `{"devices": [{"name": "bare"}], "pools": [{"offered": true, "members": [{"device": "bare"}]}]}`,
	})).expect(2,
		"b unknown its report cannot be read: unexpected end of JSON input",
		"c unknown its folder has no explain.json",
		"d unknown its node.json cannot be read",
		"e unknown its explain.json cannot be read: it has more than 32 MiB",
		"6 nodes: 0 with a problem, 0 with a difference, 4 unknown")
}

func TestWhatIsNoDumpIsRefused(t *testing.T) {
	f := newFixture(t, 1)
	archive := f.run("dump", "-").stdout
	dir := writeFolder(t, map[string]string{
		"text": "text", "cut.tar.gz": archive[:len(archive)/2], "newer/dump.json": `{"version": 2}`, "broken/dump.json": "{", "empty/file": "",
	})
	for name, want := range map[string]string{
		"absent":     "no such file",
		"text":       "it is neither a folder nor a tar.gz",
		"cut.tar.gz": "the archive is damaged",
		"newer":      "update kubectl-rdma",
		"broken":     "dump.json: unexpected end",
		"empty":      "has no file nodes/NAME/explain.json",
	} {
		statusFrom(t, filepath.Join(dir, name)).expect(2, "error: ", want)
	}
}
