package cdi

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// installPatience is how long [Installer.Await] waits for a disk that does not answer.
const installPatience = 10 * time.Second

var errNotCopiedYet = errors.New("the hook is still being copied to the host: is the disk of --hook-dir slow?")

// A Program is the plugin as it lies on the host.
type Program struct {
	// Path is the copy that the runtime calls as the hook, and PathForPods the one that it mounts.
	// Both are the host's own paths. They are empty if Err is set.
	Path, PathForPods string
	// Err tells why no copy works, with the fix.
	Err error
}

// An Installer keeps a working copy of the plugin in a folder of the host, from the first time that one is asked for.
// Copying can be slow, so it runs apart from the daemon's loop. The copy stays when the plugin stops.
type Installer struct {
	folder  programFolder
	program wake.Latest[Program]

	// requested is closed at the first request, and tried after the first try.
	requested, tried       chan struct{}
	firstRequest, firstTry sync.Once
}

// NewInstaller returns an installer that copies the program at source into dir, a folder of the host under root.
func NewInstaller(root, dir, source string) *Installer {
	i := &Installer{
		folder:    programFolder{root: root, dir: dir, source: source},
		requested: make(chan struct{}),
		tried:     make(chan struct{}),
	}
	i.program.Set(Program{Err: errNotCopiedYet})
	return i
}

// Request asks for a copy, and returns at once.
func (i *Installer) Request() { i.firstRequest.Do(func() { close(i.requested) }) }

// Await asks for a copy, and waits until the first try has ended. It gives up on a disk that does not answer.
func (i *Installer) Await(ctx context.Context) {
	i.Request()
	select {
	case <-i.tried:
	case <-time.After(installPatience):
	case <-ctx.Done():
	}
}

// Program returns the result of the last try.
func (i *Installer) Program() Program {
	program, _ := i.program.Get()
	return program
}

// Run keeps the copy working, and removes copies that are no longer called, until ctx ends.
// It calls changed after each try to install.
func (i *Installer) Run(ctx context.Context, changed func()) {
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	sweeper.Go(func() { i.folder.keepTidy(ctx) })

	select {
	case <-ctx.Done():
		return
	case <-i.requested:
	}
	backoff := newBackoff()
	for ctx.Err() == nil {
		installed, err := i.folder.install(ctx)
		if ctx.Err() == nil { // a stop is no failure of the copy
			i.publish(installed, err)
			changed()
		}
		if err == nil {
			backoff = newBackoff()
			installed.awaitDamage(ctx)
		} else {
			wake.Sleep(ctx, backoff.Step())
		}
		installed.release()
	}
}

// publish hands on the result of one try.
func (i *Installer) publish(installed installedCopies, err error) {
	if err == nil {
		i.program.Set(Program{Path: installed.forRuntime.hostPath, PathForPods: installed.forPods.hostPath})
	} else {
		i.program.Set(Program{Err: err})
	}
	i.firstTry.Do(func() { close(i.tried) })
}

// newBackoff paces the tries after a failure. On a full disk, each try writes until there is no room.
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Cap: 30 * time.Second, Steps: math.MaxInt}
}
