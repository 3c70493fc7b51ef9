package cdi

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// Watch calls resync when someone else has changed a file that Sync depends on, until ctx ends.
func (f *Folder) Watch(ctx context.Context, log *slog.Logger, resync func()) {
	if f.duties == (Duties{}) {
		return
	}
	w := hostfs.Watcher{
		Dirs:   []string{f.dir},
		Writes: true,
		Log:    log,
		Changed: func(path string) {
			if f.needsSync(filepath.Base(path)) {
				resync()
			}
		},
		Poll: func() {
			if !f.isIntact() {
				resync()
			}
		},
	}
	w.Run(ctx)
}

// needsSync reports whether a change of one file matters. The folder's own writes do not.
func (f *Folder) needsSync(file string) bool {
	if id, isClaim := claimIDOf(file); isClaim {
		return f.duties.Claims && f.hasClaimChanged(id)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if own := f.files[file]; own != nil {
		return !own.Intact()
	}
	return f.isActive && f.duties.Pools && file != originalFile && mayDefineOriginalNames(file)
}

// hasClaimChanged looks at the file without the lock, so that it does not hold up kubelet's calls.
// If such a call changes the file meanwhile, the only cost is one more Sync.
func (f *Folder) hasClaimChanged(id grant.ClaimID) bool {
	f.mu.Lock()
	known, isKnown := f.claims[id]
	isActive := f.isActive
	f.mu.Unlock()

	path := f.path(claimFileName(id))
	if isKnown {
		return !hostfs.Holds(path, known.data)
	}
	_, err := os.Lstat(path)
	isNew := err == nil
	return isNew && isActive
}

// isIntact reports whether each file that this instance looks after is as it should be.
func (f *Folder) isIntact() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.files {
		if !file.Intact() {
			return false
		}
	}
	for id, known := range f.claims {
		if !hostfs.Holds(f.path(claimFileName(id)), known.data) {
			return false
		}
	}
	return true
}
