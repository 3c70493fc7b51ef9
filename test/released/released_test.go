// Package released holds today's code to what each release has promised.
//
// Each folder in testdata is named after a released commit, and was written by
// that commit. Never edit one. To add one, put a snapshot and configs into a new
// folder, and run this test at the released commit with -record FOLDER.
package released

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/explain"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

var record = flag.String("record", "", "write the answers in this folder of testdata")

// An answer is what a config means on a host.
type answer struct {
	Explain explain.Report
	// Slots is keyed by resource and slot ID. kubelet's checkpoint holds all of it.
	Slots map[string]grant
}

type grant struct {
	Healthy          bool
	NUMANode         int
	Files, CDI       []string
	Env, Annotations map[string]string
}

func TestStoredSnapshotsAndConfigsKeepTheirMeaning(t *testing.T) {
	configs, _ := filepath.Glob("testdata/*/configs/*")
	if len(configs) == 0 {
		t.Fatal("testdata has no config")
	}
	for _, file := range configs {
		t.Run(file, func(t *testing.T) {
			release := filepath.Dir(filepath.Dir(file))
			stored := filepath.Join(release, "answers", strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))+".json")
			today, err := json.MarshalIndent(answerFor(t, release+"/snapshot.tar.gz", file), "", " ")
			must(t, err)
			if filepath.Base(release) == *record {
				must(t, os.WriteFile(stored, today, 0o644))
			}
			have := facts(t, today)
			for path, want := range facts(t, read(t, stored)) {
				if have[path] != want {
					t.Errorf("%s is %q, and was %q", path, have[path], want)
				}
			}
		})
	}
}

func answerFor(t *testing.T, archive, file string) answer {
	t.Helper()
	root := t.TempDir()
	must(t, exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", root).Run())
	host, err := rdma.Scan(root)
	must(t, err)
	c, problems := config.Parse(file, read(t, file))
	if c == nil {
		t.Fatal(problems)
	}
	snapshot := pool.Settle(pool.Input{Config: c, Host: host, Labels: map[string]string{"node.kubernetes.io/instance-type": "h100"}})
	a := answer{Explain: explain.New(snapshot), Slots: map[string]grant{}}
	for _, p := range snapshot.Pools {
		for _, r := range p.Slots {
			id := r.ID(r.End - 1)
			g, err := p.Grant([]string{id})
			must(t, err)
			names := cdi.Devices(p, g.Members)
			a.Slots[p.Config.Resource()+" "+id] = grant{r.Healthy, r.NUMANode, g.Files, names, g.Env, cdi.Annotations(p, names)}
		}
	}
	return a
}

// facts flattens JSON into paths and values. A release may add fields, and may
// change the wording of reasons.
func facts(t *testing.T, data []byte) map[string]string {
	t.Helper()
	found := map[string]string{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		switch {
		case slices.Contains([]string{"reason", "problem", "warnings"}, filepath.Base(path)):
			found[path] = "present"
		case json.Unmarshal(value, &list) == nil:
			found[path] = fmt.Sprintf("a list of %d", len(list))
			for i, element := range list {
				walk(fmt.Sprint(path, "/", i), element)
			}
		case json.Unmarshal(value, &object) == nil:
			for key, member := range object {
				walk(path+"/"+key, member)
			}
		default:
			found[path] = string(value)
		}
	}
	walk("", data)
	return found
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
