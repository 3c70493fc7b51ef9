package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

var writeTo = flag.String("write-state", "", "only write state into this folder, until killed")

// writeForever is the process that gets killed. Its file is large, so that most kills come during a write.
func writeForever(dir string) {
	hostfs.RemoveDrafts(dir, "")
	file := hostfs.File{Path: filepath.Join(dir, "state.json")}
	for n := 0; ; n++ {
		if err := file.Write(fmt.Appendf(nil, "[%65536d]", n), ""); err != nil {
			log.Fatal(err)
		} else if n == 0 {
			fmt.Println("written")
		}
	}
}

func TestKillDuringAWriteLeavesWholeState(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(*seed, 1))
	during := 0
	for range max(*count/20, 1) {
		p := rig.Start(os.Args[0], "-write-state", dir)
		rig.Await(t, "the first write", func() bool { return p.Log.Count("written") > 0 })
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		_ = p.Stop(syscall.SIGKILL)
		state, err := os.ReadFile(filepath.Join(dir, "state.json"))
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		if err != nil || !json.Valid(state) || len(files) > 2 {
			t.Fatalf("after a kill: %d bytes, the files %v, and %v", len(state), files, err)
		}
		during += len(files) - 1
	}
	t.Log("kills that left a draft:", during)
}
