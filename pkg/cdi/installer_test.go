package cdi

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	goodProgram = "#!/bin/sh\ntest \"$1\" = version\n"
	badProgram  = "#!/bin/sh\nexit 1\n"
)

// An installation is an installer that is running, with a clock of its own.
type installation struct {
	*Installer
	t     *testing.T
	root  string
	tries atomic.Int64
	stop  func()
}

// newProgramFolder returns the folder /hook of a new host, into which this program is copied.
func newProgramFolder(t *testing.T, program string) programFolder {
	t.Helper()
	p := programFolder{root: t.TempDir(), dir: "/hook", source: filepath.Join(t.TempDir(), "program")}
	rig.Must(t, os.WriteFile(p.source, []byte(program), 0o600))
	return p
}

// startInstaller must be called under [synctest.Test].
func startInstaller(t *testing.T, p programFolder) *installation {
	t.Helper()
	i := &installation{Installer: NewInstaller(p.root, p.dir, p.source), t: t, root: p.root}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { i.Run(ctx, func() { i.tries.Add(1) }) })
	i.stop = func() { cancel(); running.Wait() }
	t.Cleanup(i.stop)
	return i
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expectWorking returns the path of the copy for the runtime.
func (i *installation) expectWorking() string {
	i.t.Helper()
	program := i.Program()
	rig.Must(i.t, program.Err)
	for hostPath, use := range map[string]purpose{program.Path: forRuntime, program.PathForPods: forPods} {
		content, _ := os.ReadFile(filepath.Join(i.root, hostPath))
		info, _ := os.Stat(filepath.Join(i.root, hostPath))
		if !strings.HasPrefix(hostPath, "/hook/"+use.prefix) || string(content) != goodProgram || info.Mode() != use.mode {
			i.t.Fatalf("the program is %+v, with the content %q", program, content)
		}
	}
	return filepath.Join(i.root, program.Path)
}

func TestNothingIsCopiedUntilThatIsAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProgramFolder(t, goodProgram)
		i := startInstaller(t, p)
		pass(time.Minute)
		if files := filesIn(p.root); len(files) > 0 || i.Program().Err == nil {
			t.Errorf("the host has %v, and the program is %+v", files, i.Program())
		}
		i.Await(t.Context())
		i.expectWorking()
		pass(time.Minute)
		if tries := i.tries.Load(); tries != 1 {
			t.Errorf("a copy that works was installed %d times", tries)
		}
	})
}

func TestADamagedCopyIsMended(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"deleted":             os.Remove,
		"its folder deleted":  func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"without its mode":    func(path string) error { return os.Chmod(path, 0o600) },
		"writable by anybody": func(path string) error { return os.Chmod(path, 0o777) },
		"another program":     func(path string) error { return os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i := startInstaller(t, newProgramFolder(t, goodProgram))
				i.Await(t.Context())
				rig.Must(t, damage(i.expectWorking()))
				pass(wake.Tick)
				i.expectWorking()
				rig.Must(t, damage(filepath.Join(i.root, i.Program().PathForPods)))
				pass(wake.Tick)
				i.expectWorking()
			})
		})
	}
}

func TestPodsGetAFileOfTheirOwnThatAnyUserCanRun(t *testing.T) {
	installed, err := newProgramFolder(t, goodProgram).findOrCopyBoth()
	rig.Must(t, err)
	defer installed.release()
	hook, mounted := installed.forRuntime.info, installed.forPods.info
	if os.SameFile(hook, mounted) || hook.Mode() != 0o700 || mounted.Mode() != 0o755 {
		t.Errorf("the modes are %v and %v, or both are one file", hook.Mode(), mounted.Mode())
	}
}

func TestAGoodCopyIsUsedAgainAndNotWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProgramFolder(t, goodProgram)
		older := startInstaller(t, p)
		older.Await(t.Context())
		before, _ := os.Stat(older.expectWorking())
		newer := startInstaller(t, p)
		newer.Await(t.Context())
		if after, _ := os.Stat(newer.expectWorking()); !os.SameFile(before, after) {
			t.Error("the copy was written again")
		}
	})
}

func TestACopyThatDoesNotRunIsWrittenOnceAndTriedLessAndLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProgramFolder(t, badProgram)
		i := startInstaller(t, p)
		i.Await(t.Context())
		if program := i.Program(); program.Path != "" || program.Err == nil || !strings.Contains(program.Err.Error(), "if /hook is mounted with noexec, name another folder in the chart's hook.dir") {
			t.Fatalf("the program is %+v", program)
		}
		path := filepath.Join(p.root, p.dir, filesIn(filepath.Join(p.root, p.dir))[0])
		held, err := os.Open(path) // so that no new file gets its inode
		rig.Must(t, err)
		defer held.Close()
		pass(5 * time.Minute)
		before, _ := held.Stat()
		if after, _ := os.Stat(path); !os.SameFile(before, after) || i.tries.Load() > 20 {
			t.Errorf("the copy was written again, or %d tries are too many", i.tries.Load())
		}
	})
}

func TestTheCopyComesOnceItsFolderCanBeWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProgramFolder(t, goodProgram)
		rig.Must(t, os.WriteFile(filepath.Join(p.root, p.dir), nil, 0o644))
		i := startInstaller(t, p)
		i.Await(t.Context())
		const want = "cannot copy the hook to /hook: not a directory: check that the folder is mounted writable, and has free space"
		if err := i.Program().Err; err == nil || err.Error() != want {
			t.Errorf("got %v", err)
		}
		pass(time.Hour)
		rig.Must(t, os.Remove(filepath.Join(p.root, p.dir)))
		pass(30 * time.Second)
		i.expectWorking()
	})
}

func TestAwaitGivesUpOnADiskThatDoesNotAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := NewInstaller(t.TempDir(), "/hook", "") // it never runs
		i.Await(t.Context())
		if i.Program().Err == nil {
			t.Error("it has a program")
		}
	})
}
