package config

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
)

// DefaultPath is where the manifests mount the config.
const DefaultPath = "/k8s-rdma-shared-dev-plugin/config.json"

// Embedded is the name under which [Source.Read] returns the built-in default.
const Embedded = "the embedded default"

// saveTime lets an editor finish: many empty or remove the file before they write it.
const saveTime = 50 * time.Millisecond

// A Source is where a config comes from.
type Source struct {
	Path string
	// Optional lets the embedded default stand in for an absent file.
	Optional bool
}

// Read returns the config's name and content. It stops just past the size
// limit, which [Parse] reports. It waits for a pipe for as long as that is open.
func (s Source) Read() (name string, data []byte, err error) { return s.read(false) }

// ReadNow is [Source.Read] for a daemon: it gives a pipe only a second.
func (s Source) ReadNow() (name string, data []byte, err error) { return s.read(true) }

func (s Source) read(hurry bool) (name string, data []byte, err error) {
	flags := os.O_RDONLY
	if hurry {
		flags |= syscall.O_NONBLOCK
	}
	f, err := os.OpenFile(s.Path, flags, 0)
	if s.Optional && errors.Is(err, fs.ErrNotExist) {
		return Embedded, []byte(configs.Default), nil
	} else if err != nil {
		return "", nil, fmt.Errorf("read the config: %w", err)
	}
	defer f.Close()
	isPipe := hurry && f.SetReadDeadline(time.Now().Add(time.Second)) == nil // a regular file takes no deadline
	data, err = io.ReadAll(io.LimitReader(f, maxBytes+1))
	if isPipe && (err != nil || len(data) == 0) {
		return "", nil, fmt.Errorf("read the config: %s is a pipe or a device, and gave no config: use a regular file", s.Path)
	} else if err != nil {
		return "", nil, fmt.Errorf("read the config: %w", err)
	}
	return s.Path, data, nil
}

// Watch calls reread whenever the file may have changed, until ctx ends.
//
// It watches the folder: a ConfigMap changes by a swap of its ..data link,
// which is no event on the file.
func (s Source) Watch(ctx context.Context, log *slog.Logger, reread func()) {
	saved := time.AfterFunc(saveTime, reread)
	defer saved.Stop()
	dirs := []string{filepath.Dir(s.Path)}
	target, err := filepath.EvalSymlinks(s.Path)
	if err == nil {
		dirs = append(dirs, filepath.Dir(target))
	}
	w := dirwatch.Watcher{
		Dirs:   dirs,
		Writes: true,
		Changed: func(path string) {
			if name := filepath.Base(path); name == filepath.Base(s.Path) || name == "..data" || path == target {
				saved.Reset(saveTime)
			}
		},
		Poll: func() {
			if !saved.Stop() { // no edit is under way
				reread()
			} else {
				saved.Reset(saveTime)
			}
		},
		Log: log,
	}
	w.Run(ctx)
}
