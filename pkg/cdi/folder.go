package cdi

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// Duties tell which kinds of spec an instance keeps.
type Duties struct{ Pools, Hooks, Claims bool }

// Contents tell what the folder should hold.
type Contents struct {
	Snapshot *pool.Snapshot
	// Program is what the hook's specs call.
	Program Program
	// Held has the CDI names that pods hold. HeldIsComplete tells that no pod holds any other name.
	Held           map[string]bool
	HeldIsComplete bool
	// Alone tells that no other instance serves the same pools. Such an instance could give out names, and unprepare claims.
	Alone bool
	Now   time.Time
}

// A Result tells how the folder differs from what it should hold.
type Result struct {
	// Unwritten tells, by resource, why a pool lacks a spec that new pods need.
	Unwritten map[string]string
	// UndefinedHooks are the hook's names that pods hold, and that no spec defines.
	UndefinedHooks []string
	// NeedsProgram tells that a spec waits for the first copy of the hook. See [Installer.Request].
	NeedsProgram bool
	// Err has every other failure.
	Err error
	// Recheck is when something that is no longer needed may be due for removal, or zero.
	Recheck time.Time
}

// A Folder is the host's folder of CDI specs. It is given what it should hold, and mends any difference.
// The specs stay when the plugin stops, so that containers can still restart. It is safe for concurrent use.
type Folder struct {
	dir    string
	duties Duties

	mu sync.Mutex
	// files holds the specs of pools and of hooks that this instance looks after, by file name.
	// Each is locked, which tells other installations on the node to leave it alone.
	files map[string]*hostfs.File
	// claims holds the specs of claims that this instance has read or written.
	claims map[grant.ClaimID]claimFile
	// snapshot is that of the last Sync or Try. isActive tells that the last of them was a Sync.
	snapshot *pool.Snapshot
	isActive bool
	unused   unusedSince
	// lastHookNames holds, by resource, the names that the hook's spec had after the last Sync.
	lastHookNames map[string][]string
}

// NewFolder returns the folder of the host under root. It writes nothing until a pool needs a spec.
func NewFolder(root string, duties Duties) *Folder {
	f := &Folder{dir: Dir(root), duties: duties, files: map[string]*hostfs.File{}, claims: map[grant.ClaimID]claimFile{}}
	hostfs.RemoveDrafts(f.dir, filePrefix)
	hostfs.RemoveDrafts(f.dir, originalFile)
	return f
}

// A plan is one file as it should be.
type plan struct {
	file string
	// spec has no device if the file should be absent.
	spec specs.Spec
	// stamp makes the same spec be written again when it changes. See [hostfs.File.Write].
	stamp string
	// err tells why the spec cannot be made. The file then stays as it is.
	err error
	// neededBy is the resource that can take no pod without this file, or empty.
	neededBy string
	// replaces names the files that must go once this one is written, since they define the same names.
	replaces []string
}

// Sync makes the folder hold these contents.
func (f *Folder) Sync(c Contents) Result {
	if f.duties == (Duties{}) {
		return Result{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshot, f.isActive = c.Snapshot, true
	c.Held = f.withNamesOfClaims(c.Held)

	f.renameFirstOriginalFile()
	own := f.ownFiles(c.Snapshot)
	result := Result{Unwritten: map[string]string{}, Err: f.releaseOthers(own)}

	leftovers := f.readLeftovers(own)
	hooks := f.knownHookNames(c.Snapshot)
	candidates := namesNotGiven(c.Snapshot, leftovers, hooks)
	f.unused = f.unused.after(c.unheld(candidates), c.Now)

	for _, p := range slices.Concat(f.planPools(c.Snapshot), f.planOriginal(c.Snapshot), f.planHooks(c, hooks)) {
		result.add(p, f.apply(p))
	}
	result.Err = errors.Join(result.Err, f.mendClaims(c), f.removeLeftovers(c, leftovers))
	f.lastHookNames = f.hookNamesInFolder(c.Snapshot)
	result.UndefinedHooks = c.undefinedHooks(f.lastHookNames)
	if len(candidates) > 0 {
		result.Recheck = c.Now.Add(recheckInterval)
	}
	return result
}

// Try tells which of the pools' specs Sync could not write, and changes no spec.
// It is for an instance that is not the active one, so it also leaves all files to the other instance.
func (f *Folder) Try(c Contents) Result {
	f.Close()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.snapshot = c.Snapshot

	result := Result{Unwritten: map[string]string{}}
	for _, p := range slices.Concat(f.planPools(c.Snapshot), f.planHooks(c, nil)) {
		if p.neededBy != "" {
			result.add(p, f.try(p))
		}
	}
	result.UndefinedHooks = c.undefinedHooks(f.hookNamesInFolder(c.Snapshot))
	return result
}

// Close leaves the specs to another instance. They stay in place.
func (f *Folder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.files {
		file.Close()
	}
	clear(f.files)
	clear(f.claims)
	f.isActive, f.unused, f.lastHookNames = false, nil, nil
}

// add records the outcome of one plan. err is nil for a success.
func (r *Result) add(p plan, err error) {
	isWaiting := errors.Is(err, errNotCopiedYet)
	r.NeedsProgram = r.NeedsProgram || isWaiting
	if err != nil && p.err == nil { // a plan's own error has its fix already
		err = fmt.Errorf("%w: check that /var/run/cdi is mounted writable, and has free space", err)
	}
	switch {
	case err != nil && p.neededBy != "":
		r.Unwritten[p.neededBy] = cmp.Or(r.Unwritten[p.neededBy], err.Error())
	case !isWaiting:
		r.Err = errors.Join(r.Err, err)
	}
}

func (f *Folder) path(file string) string { return filepath.Join(f.dir, file) }

// apply makes one file what its plan says.
func (f *Folder) apply(p plan) error {
	if p.err != nil {
		f.release(p.file)
		return p.err
	}
	if err := f.write(p); err != nil {
		return err
	}
	var failures []error
	for _, file := range p.replaces {
		failures = append(failures, removeFile(f.path(file)))
	}
	return errors.Join(failures...)
}

func (f *Folder) write(p plan) error {
	if len(p.spec.Devices) == 0 { // such a spec would be invalid
		f.release(p.file)
		return removeFile(f.path(p.file))
	}
	data, err := encode(p.spec)
	if err != nil {
		return err
	}
	if f.files[p.file] == nil {
		f.files[p.file] = &hostfs.File{Path: f.path(p.file)}
	}
	err = f.files[p.file].Write(data, p.stamp)
	if err != nil {
		f.release(p.file) // the older spec may now be wrong, and so counts as a leftover
	}
	return err
}

func (f *Folder) try(p plan) error {
	if p.err != nil {
		return p.err
	}
	data, err := encode(p.spec)
	if err != nil {
		return err
	}
	file := hostfs.File{Path: f.path(p.file)}
	return file.Try(data)
}

// release stops looking after a file, and leaves it in place.
func (f *Folder) release(file string) {
	if f.files[file] != nil {
		f.files[file].Close()
		delete(f.files, file)
	}
}

// ownFiles returns the names of the files that this instance looks after for the pools of a snapshot.
func (f *Folder) ownFiles(snapshot *pool.Snapshot) map[string]bool {
	own := map[string]bool{originalFile: f.duties.Pools}
	for _, p := range snapshot.Pools {
		own[poolFile(p.Config.Resource())] = f.duties.Pools
		own[hookFile(p.Config.Resource())] = f.duties.Hooks
		own[programFile(p.Config.Resource())] = f.duties.Hooks
	}
	return own
}

// releaseOthers gives up the files of the pools that have left the config.
// A pool's spec goes at once. The hook's specs become leftovers, since its pods need them if the pool comes back.
func (f *Folder) releaseOthers(own map[string]bool) error {
	var failures []error
	for file := range f.files {
		if own[file] {
			continue
		}
		f.release(file)
		if !isOfHook(file) {
			failures = append(failures, removeFile(f.path(file)))
		}
	}
	return errors.Join(failures...)
}
