package cdi

import (
	"cmp"
	"encoding/json"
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
	// files is keyed by resource.
	files  map[string]*hostfs.File
	tidied bool
}

// NewHooks takes the host's folder for the program, which may be empty. Nothing is written until a pool needs it.
func NewHooks(root, programDir string) *Hooks {
	return &Hooks{dir: Dir(root), program: program{root: root, dir: programDir}, files: map[string]*hostfs.File{}}
}

// Sync defines the names of the pools, and those that pods hold. Without mayWrite it only tests
// that it could. It tells, by resource, why a pool's hook is not in place.
func (h *Hooks) Sync(snapshot *pool.Snapshot, held []string, mayWrite bool) (unwritten map[string]string) {
	names, unwritten := map[string][]string{}, map[string]string{}
	for _, name := range held {
		if _, resource := pool.TaskOf(name, rdma.Host{}); snapshot.Pool(resource) != nil {
			names[resource] = append(names[resource], name)
		}
	}
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		if h.files[resource] == nil {
			h.files[resource] = &hostfs.File{Path: filepath.Join(h.dir, hookPrefix+hash(resource)+".json")}
		}
		file, all := h.files[resource], append(names[resource], p.HookNames()...)
		if h.program.dir != "" {
			for _, d := range devicesIn(file.Path) {
				all = append(all, pool.HookKind+"="+d.Name)
			}
		}
		if len(all) == 0 {
			continue
		}
		if err := h.define(file, all, snapshot.Host, mayWrite); err != nil && p.Config.UsesHook() {
			unwritten[resource] = err.Error()
		}
	}
	return unwritten
}

func (h *Hooks) define(file *hostfs.File, names []string, host rdma.Host, mayWrite bool) error {
	if err := h.program.install(); err != nil {
		return err
	}
	spec := &specs.Spec{Kind: pool.HookKind, ContainerEdits: specs.ContainerEdits{Env: []string{config.HookApplied + "=1"}}}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		task, resource := pool.TaskOf(name, host)
		if resource == "" {
			continue
		}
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

// Close leaves the specs in place.
func (h *Hooks) Close() {
	for _, file := range h.files {
		file.Close()
	}
}
