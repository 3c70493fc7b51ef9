package cli

import (
	"errors"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

// archiveExtension matches the end of the name of a snapshot's archive.
var archiveExtension = regexp.MustCompile(`\.(tar\.gz|tgz)$`)

// An unpackedArchive is a snapshot in a temporary folder.
//
// A signal that ends the program runs no deferred call, and would leave the folder behind. So one
// goroutine catches those signals while the folder exists. It removes the folder and then lets the
// signal end the program. It never waits for the command, which may be blocked on a pipe.
type unpackedArchive struct {
	archive *os.File
	dir     string
	signals chan os.Signal
	// unused is closed when the command has finished with the folder, and removed when the folder is gone.
	unused, removed chan struct{}
}

// unpack puts the content of an archive into a new temporary folder. The caller must close the result.
func unpack(path string) (*unpackedArchive, error) {
	archive, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer archive.Close()

	signals := catchEndingSignals()
	dir, err := os.MkdirTemp("", "rdma-snapshot-")
	if err != nil {
		signal.Stop(signals)
		return nil, err
	}
	u := &unpackedArchive{
		archive: archive,
		dir:     dir,
		signals: signals,
		unused:  make(chan struct{}),
		removed: make(chan struct{}),
	}
	go u.cleanUp()

	if err := inventory.Unpack(archive, dir); err != nil {
		u.close()
		return nil, err
	}
	return u, nil
}

// close removes the folder. After a signal it never returns, so that
// the command cannot use what it has read from a half-removed folder.
func (u *unpackedArchive) close() {
	close(u.unused)
	<-u.removed
}

// cleanUp waits for a signal or for the end of the folder's use, and removes the folder.
func (u *unpackedArchive) cleanUp() {
	var caught os.Signal
	select {
	case caught = <-u.signals:
		_ = u.archive.Close() // stops the unpacking, if that is still under way
	case <-u.unused:
	}
	removeFolder(u.dir)

	signal.Stop(u.signals)
	select {
	case caught = <-u.signals: // it came during the removal
	default:
	}
	if caught == nil {
		close(u.removed)
		return
	}
	// Nothing catches the signal any more, so sending it again ends the program in the usual way.
	_ = syscall.Kill(os.Getpid(), caught.(syscall.Signal))
}

// catchEndingSignals catches the signals with which a user or a supervisor ends a command.
// A signal that the parent process has set to be ignored, as nohup does, stays ignored.
func catchEndingSignals() chan os.Signal {
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	return signals
}

// removeFolder removes a folder with all that is in it. It tries again if a file
// appears meanwhile, because the unpacking still writes the entries that it has read.
func removeFolder(dir string) {
	for {
		err := os.RemoveAll(dir)
		if !errors.Is(err, syscall.ENOTEMPTY) {
			return
		}
	}
}
