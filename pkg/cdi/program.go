package cdi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const programPrefix = "k8s-rdma-shared-hook-"

// A program is the copy of this binary that the runtime calls. It is named by
// its hash, so that each spec calls the program that wrote it. It stays on exit.
type program struct {
	// dir and path are the host's own, below root. path is empty until a copy has been tested.
	root, dir, path string
}

// install does nothing while the copy is there.
func (p *program) install() error {
	if p.dir == "" {
		return errors.New("memlock and networks need --hook-dir: add the component hook, or set the chart's hook.enabled")
	} else if _, err := os.Stat(filepath.Join(p.root, p.path)); err == nil && p.path != "" {
		return nil
	}
	path, err := p.copy()
	if err != nil {
		return fmt.Errorf("copy the hook to %s: is it mounted writable, with room? %w", p.dir, errors.Unwrap(err)) // without the draft's random name
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := exec.CommandContext(ctx, filepath.Join(p.root, path), "version").Run(); err != nil {
		return fmt.Errorf("the hook does not run: is %s mounted with noexec? %w", p.dir, err)
	}
	p.path = path
	return nil
}

func (p *program) copy() (path string, err error) {
	dir := filepath.Join(p.root, p.dir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", err
	}
	defer self.Close()
	draft, err := os.CreateTemp(dir, programPrefix+"*.tmp")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(draft, hash), self)
	if err = cmp.Or(err, draft.Chmod(0o700), draft.Close()); err != nil {
		return "", err
	}
	path = filepath.Join(p.dir, fmt.Sprintf("%s%x", programPrefix, hash.Sum(nil)[:8]))
	return path, os.Rename(draft.Name(), filepath.Join(p.root, path))
}

// removeOthers keeps the copies that are still called.
func (p *program) removeOthers(called []string) {
	entries, _ := os.ReadDir(filepath.Join(p.root, p.dir)) // a copy that stays does no harm
	for _, entry := range entries {
		if path := filepath.Join(p.dir, entry.Name()); strings.HasPrefix(entry.Name(), programPrefix) && path != p.path && !slices.Contains(called, path) {
			_ = os.Remove(filepath.Join(p.root, path))
		}
	}
}
