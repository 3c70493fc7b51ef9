package faults

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/saved"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

var writeTo = flag.String("write-state", "", "only write state into this folder, until killed")

// writeForever is the process that gets killed. Its state is large, so that most kills come during a write.
func writeForever(dir string) {
	store := saved.NewStore(dir, stateDir)
	for n := 0; ; n++ {
		if err := store.Write(saved.State{Config: fmt.Append(nil, strings.Repeat(" ", 1<<16), n)}); err != nil {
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
		for deadline := time.Now().Add(time.Minute); p.Log.Count("written") == 0; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("no state was written:", p.Log)
			}
		}
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		_ = p.Stop(syscall.SIGKILL)
		state, err := saved.Read(dir, stateDir)
		files, _ := filepath.Glob(filepath.Join(dir, stateDir, "*"))
		if err != nil || len(state.Config) <= 1<<16 || len(files) > 2 {
			t.Fatalf("after a kill: %d bytes of config, the files %v, and %v", len(state.Config), files, err)
		}
		during += len(files) - 1
	}
	t.Log("kills that left a draft:", during)
}
