package cdi

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// keepTidy removes the copies of the hook that are no longer used, until ctx ends.
func (p programFolder) keepTidy(ctx context.Context) {
	var unused unusedSince
	for {
		unused = p.tidy(unused, time.Now())
		if !wake.Sleep(ctx, wake.Until(recheckInterval)) {
			return
		}
	}
}

// tidy removes each copy that has been unused for a while, and returns since when the others have been.
// The draft of an instance that was killed counts as a copy.
func (p programFolder) tidy(before unusedSince, now time.Time) unusedSince {
	unused := before.after(p.unusedCopies(), now)
	for hostPath := range unused {
		if unused.isExpired(hostPath, now) {
			_ = os.Remove(filepath.Join(p.root, hostPath)) // a copy that stays does no harm
		}
	}
	return unused
}

// unusedCopies returns the host's path of each copy that no instance has locked, and that no spec names.
func (p programFolder) unusedCopies() []string {
	var copies []string
	for _, file := range filesIn(filepath.Join(p.root, p.dir)) {
		hostPath := filepath.Join(p.dir, file)
		isCopy := strings.HasPrefix(file, forRuntime.prefix) || strings.HasPrefix(file, forPods.prefix)
		if isCopy && !hasSharedLock(filepath.Join(p.root, hostPath)) {
			copies = append(copies, hostPath)
		}
	}
	if len(copies) == 0 {
		return nil // the usual case, in which no spec needs to be read
	}
	inUse := programsInSpecs(Dir(p.root))
	return slices.DeleteFunc(copies, func(hostPath string) bool { return inUse[hostPath] })
}

// hasSharedLock reports whether a running instance has installed the copy at path.
func hasSharedLock(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}

// programsInSpecs returns the host's path of each program that one of the hook's specs calls or mounts.
func programsInSpecs(dir string) map[string]bool {
	inUse := map[string]bool{}
	for _, file := range filesIn(dir) {
		if !isOfHook(file) {
			continue
		}
		for _, d := range readSpec(filepath.Join(dir, file)).Devices {
			for _, hook := range d.ContainerEdits.Hooks {
				if hook != nil {
					inUse[hook.Path] = true
				}
			}
			for _, mount := range d.ContainerEdits.Mounts {
				if mount != nil {
					inUse[mount.HostPath] = true
				}
			}
		}
	}
	return inUse
}
