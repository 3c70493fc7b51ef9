package cdi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// trialTime bounds the run that shows whether a copy works.
const trialTime = 10 * time.Second

// A purpose tells what a copy of the plugin is for.
type purpose struct {
	// prefix starts the name of each such copy. The rest is its hash, so that each spec has the program that wrote it.
	prefix string
	mode   fs.FileMode
}

var (
	// forRuntime is the hook. The runtime runs it as root, and only root may change or run it.
	forRuntime = purpose{prefix: "k8s-rdma-shared-hook-", mode: 0o700}
	// forPods is mounted into containers. It is a file of its own, since a privileged container could write to it.
	forPods = purpose{prefix: "k8s-rdma-shared-pods-", mode: 0o755}
)

// A programFolder is the host's folder for the copies of the plugin.
type programFolder struct {
	// dir is the host's own path, below root.
	root, dir string
	// source is the program to copy.
	source string
}

// An installedCopy is a copy whose content has been checked. The zero value is none.
type installedCopy struct {
	// hostPath is the host's own path, and path is where this process finds the same file.
	hostPath, path string
	// file stays open for its shared lock, which keeps other instances from removing the copy.
	file *os.File
	info fs.FileInfo
}

// installedCopies are the two of one release. The zero value has none.
type installedCopies struct{ forRuntime, forPods installedCopy }

// install writes each copy unless the folder has it already, and tests that the hook runs. The caller must release the result.
// A copy that does not run is returned with the error, so that it stays locked and need not be written again.
func (p programFolder) install(ctx context.Context) (installedCopies, error) {
	installed, err := p.findOrCopyBoth()
	if err != nil {
		cause := cmp.Or(errors.Unwrap(err), err) // without the draft's random name
		return installed, fmt.Errorf("cannot copy the hook to %s: %w: check that the folder is mounted writable, and has free space", p.dir, cause)
	}
	ctx, cancel := context.WithTimeout(ctx, trialTime)
	defer cancel()
	if err := exec.CommandContext(ctx, installed.forRuntime.path, "version").Run(); err != nil {
		return installed, fmt.Errorf("the hook does not run: %w: if %s is mounted with noexec, "+
			"name another folder in the chart's hook.dir, or in --hook-dir", err, p.dir)
	}
	return installed, nil
}

func (p programFolder) findOrCopyBoth() (installed installedCopies, err error) {
	source, err := os.Open(p.source)
	if err != nil {
		return installed, err
	}
	defer source.Close()
	sum, err := checksum(source)
	if err != nil {
		return installed, err
	}
	installed.forRuntime, err = p.findOrCopy(source, sum, forRuntime)
	if err != nil {
		return installed, err
	}
	installed.forPods, err = p.findOrCopy(source, sum, forPods)
	return installed, err
}

func (p programFolder) findOrCopy(source *os.File, sum string, use purpose) (installedCopy, error) {
	hostPath := filepath.Join(p.dir, use.prefix+sum[:16])
	if c, err := p.open(hostPath, sum, use.mode); err == nil {
		return c, nil
	}
	if err := copyFile(source, filepath.Join(p.root, hostPath), use); err != nil {
		return installedCopy{}, err
	}
	return p.open(hostPath, sum, use.mode)
}

// open locks a copy, checks its content, and gives it its mode.
func (p programFolder) open(hostPath, sum string, mode fs.FileMode) (installedCopy, error) {
	path := filepath.Join(p.root, hostPath)
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return installedCopy{}, err
	}
	info, err := verify(file, sum, mode)
	if err != nil {
		_ = file.Close()
		return installedCopy{}, err
	}
	return installedCopy{hostPath: hostPath, path: path, file: file, info: info}, nil
}

func verify(file *os.File, sum string, mode fs.FileMode) (fs.FileInfo, error) {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_SH); err != nil { // waits while another instance tests for the lock
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if found, err := checksum(file); err != nil || found != sum {
		return nil, errors.New("the copy differs from the program")
	}
	if info.Mode() == mode {
		return info, nil
	}
	if err := file.Chmod(mode); err != nil {
		return nil, err
	}
	return file.Stat()
}

// fromStart returns a reader for all of a file, wherever its offset stands.
func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, math.MaxInt64) }

func checksum(file *os.File) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, fromStart(file))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// copyFile puts the copy in its place in one step, so that no runtime calls half a program.
func copyFile(source *os.File, path string, use purpose) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), use.prefix+"*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	lockErr := unix.Flock(int(draft.Fd()), unix.LOCK_SH) // on a slow disk, tidy would otherwise remove the draft
	_, err = io.Copy(draft, fromStart(source))
	if err = cmp.Or(lockErr, err, draft.Chmod(use.mode), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// awaitDamage returns when a copy is damaged, or when ctx ends.
func (i installedCopies) awaitDamage(ctx context.Context) {
	for wake.Sleep(ctx, wake.Until(wake.Tick)) {
		if i.forRuntime.isDamaged() || i.forPods.isDamaged() {
			return
		}
	}
}

// isDamaged reports whether the copy is gone, has changed or may no longer be run.
func (c installedCopy) isDamaged() bool {
	info, _ := os.Lstat(c.path)                     // nil counts as a change
	mayRun := unix.Access(c.path, unix.X_OK) == nil // false after a new mount with noexec
	return !hostfs.IsUnchanged(c.info, info) || !mayRun
}

func (i installedCopies) release() {
	for _, c := range []installedCopy{i.forRuntime, i.forPods} {
		if c.file != nil {
			_ = c.file.Close()
		}
	}
}
