package hook

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestHooksThatRunTogetherLoseNoResult(t *testing.T) {
	root, now := t.TempDir(), time.Unix(1000, 0)
	dir := filepath.Join(root, "hook")
	rig.Must(t, os.Mkdir(dir, 0o755))
	rig.Must(t, os.WriteFile(filepath.Join(dir, resultsFile), []byte("damaged"), 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(dir, resultsFile+".killed.tmp"), nil, 0o644))

	failed := &failure{cause: grant.NoGID, fact: "fact", fix: "fix", names: []string{"rail"}}
	var hooks sync.WaitGroup
	for range 12 {
		hooks.Go(func() {
			if err := record(dir, []string{"memlock"}, failed, now); err != nil {
				t.Error(err)
			}
		})
	}
	hooks.Wait()
	expect(t, "the results", ReadResults(root, "/hook"), grant.HookResults{
		"memlock": {WorkedAt: now},
		"rail":    {Failures: map[grant.HookCause]grant.HookFailure{grant.NoGID: {At: now, Fact: "fact", Fix: "fix", Count: 12}}},
	})
	files, err := os.ReadDir(dir)
	rig.Must(t, err)
	expect(t, "the files", len(files), 1)
	expect(t, "the results without a folder", ReadResults(dir, ""), nil)
}

func TestARestartWithNothingNewWritesNothing(t *testing.T) {
	rig.Must(t, record("/absent", nil, nil, time.Now()))
}
