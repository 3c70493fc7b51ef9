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
// limit, which [Parse] reports.
func (s Source) Read() (name string, data []byte, err error) {
	f, err := os.Open(s.Path)
	if s.Optional && errors.Is(err, fs.ErrNotExist) {
		return Embedded, []byte(configs.Default), nil
	} else if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxBytes+1))
	}
	if err != nil {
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
		Poll: func() { saved.Reset(saveTime) },
		Log:  log,
	}
	w.Run(ctx)
}
