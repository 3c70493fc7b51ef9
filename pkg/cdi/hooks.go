package cdi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	hookPrefix = filePrefix + "hook-"
	// hookSeconds is above the time after which the hook gives up by itself.
	hookSeconds = 30
)

// Hooks keeps a spec of the hook's names for each pool that has given some out. A name is never
// taken out, since a pod may hold it. A reboot clears the folder. It is not safe for concurrent use.
type Hooks struct {
	dir     string
	program program
	// files and names are keyed by resource.
	names  map[string][]string
	files  map[string]*hostfs.File
	tidied bool
}

// NewHooks takes the host's folder for the program, which may be empty. Nothing is written until a pool needs it.
func NewHooks(root, programDir string) *Hooks {
	return &Hooks{dir: Dir(root), program: program{root: root, dir: programDir}, files: map[string]*hostfs.File{}, names: map[string][]string{}}
}

// Keep adds names that pods hold. It ignores those of other kinds.
func (h *Hooks) Keep(names []string) {
	for _, name := range names {
		if _, resource := pool.TaskOf(name, rdma.Host{}); resource != "" && !slices.Contains(h.names[resource], name) {
			h.names[resource] = append(h.names[resource], name)
		}
	}
}

// Sync defines the pools' names. Without mayWrite it only tests that it could. It tells, by resource, why a
// pool's hook is not in place. For a pool that no longer has the keys, that is the error.
func (h *Hooks) Sync(snapshot *pool.Snapshot, mayWrite bool) (unwritten map[string]string, err error) {
	unwritten = map[string]string{}
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		if h.files[resource] == nil {
			h.files[resource] = &hostfs.File{Path: filepath.Join(h.dir, hookPrefix+hash(resource)+".json")}
		}
		if h.program.dir != "" {
			for _, d := range devicesIn(h.files[resource].Path) {
				h.Keep([]string{pool.HookKind + "=" + d.Name})
			}
		}
		if h.Keep(p.HookNames()); len(h.names[resource]) == 0 {
			continue
		}
		if failure := h.define(h.files[resource], h.names[resource], snapshot.Host, mayWrite); failure != nil && p.Config.UsesHook() {
			unwritten[resource] = failure.Error()
		} else if h.program.dir != "" {
			err = errors.Join(err, failure)
		}
	}
	return unwritten, err
}

func (h *Hooks) define(file *hostfs.File, names []string, host rdma.Host, mayWrite bool) error {
	if err := h.program.install(); err != nil {
		return err
	}
	spec := &specs.Spec{Kind: pool.HookKind, ContainerEdits: specs.ContainerEdits{Env: []string{config.HookApplied + "=1"}}}
	for _, name := range slices.Sorted(slices.Values(names)) {
		task, _ := pool.TaskOf(name, host)
		argument, err := json.Marshal(task)
		if err != nil {
			return err
		}
		spec.Devices = append(spec.Devices, specs.Device{Name: strings.TrimPrefix(name, pool.HookKind+"="), ContainerEdits: specs.ContainerEdits{Hooks: []*specs.Hook{{
			HookName: "createRuntime", Path: h.program.path, Args: []string{h.program.path, "hook", string(argument)}, Timeout: new(hookSeconds),
		}}}})
	}
	data, err := finish(spec)
	if err == nil && mayWrite {
		h.tidy()
		err = file.Write(data, "")
	} else if err == nil {
		err = file.Try(data)
	}
	if err != nil {
		return fmt.Errorf("is /var/run/cdi mounted writable, with room? %w", err)
	}
	return nil
}

// tidy runs before the first write, so that the predecessor's program stays for the containers that are starting.
func (h *Hooks) tidy() {
	if h.tidied {
		return
	}
	var called []string
	entries, _ := os.ReadDir(h.dir) // there is no folder before the first spec
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), hookPrefix) {
			continue
		}
		for _, d := range devicesIn(filepath.Join(h.dir, entry.Name())) {
			for _, hook := range d.ContainerEdits.Hooks {
				called = append(called, cmp.Or(hook, &specs.Hook{}).Path)
			}
		}
	}
	h.program.removeOthers(called)
	h.tidied = true
}

func isLostHookSpec(path string) bool {
	if !strings.HasPrefix(filepath.Base(path), hookPrefix) || filepath.Ext(path) != ".json" {
		return false
	}
	_, err := os.Lstat(path)
	return err != nil
}

// Close leaves the specs in place.
func (h *Hooks) Close() {
	for _, file := range h.files {
		file.Close()
	}
}
