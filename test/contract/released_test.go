package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// An answer is what a config means on a host.
type answer struct {
	Explain json.RawMessage
	// Slots is keyed by resource and slot ID. It has the last slot of each pool or device.
	Slots map[string]grant
}

// A grant is what kubelet's checkpoint holds for a slot.
type grant struct {
	Healthy          bool
	NUMANode         int64
	Files, CDI       []string
	Env, Annotations map[string]string
}

func TestStoredSnapshotsAndConfigsKeepTheirMeaning(t *testing.T) {
	configs, _ := filepath.Glob("testdata/*/configs/*")
	if len(configs) == 0 {
		t.Fatal("testdata has no config")
	}
	// All of the plugins start first, so that their grace periods pass together.
	var checks []func(*testing.T)
	for _, file := range configs {
		release := filepath.Dir(filepath.Dir(file))
		if *record != "" && filepath.Base(release) != *record {
			continue
		}
		withFiles, withCDI := newNode(t, release), newNode(t, release)
		upgraded := upgrade(t, file)
		explanation := withFiles.explain(plain, "--config-file", upgraded)
		withFiles.start(plain, "--config-file", upgraded, "--probe-socket", withFiles.Path("p"), "--hook-dir", hookDir)
		withCDI.start(plain, "--config-file", upgraded, "--probe-socket", withCDI.Path("p"), "--hook-dir", hookDir, "--use-cdi")
		checks = append(checks, func(t *testing.T) {
			t.Helper()
			a := answer{Explain: explanation, Slots: map[string]grant{}}
			withFiles.addGrants(a)
			withCDI.addGrants(a)
			today, err := json.MarshalIndent(a, "", " ")
			rig.Must(t, err)
			today = bytes.ReplaceAll(today, []byte(bootID(t)), []byte("THIS-BOOT")) // in each receipt
			expectSameFacts(t, filepath.Join(release, "answers", strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))+".json"), today)
		})
	}
	for _, check := range checks {
		check(t)
	}
}

// upgrade follows the changelog's steps that keep a config's meaning, and returns the new file.
func upgrade(t *testing.T, file string) string {
	t.Helper()
	release := filepath.Base(filepath.Dir(filepath.Dir(file)))
	if !slices.Contains([]string{"ebd6a2d", "f569ed7"}, release) {
		return file // no step changes a later config
	}
	typos := regexp.MustCompile(`"(colour|exlude)"`)
	text := typos.ReplaceAllString(read(t, file), `"_$1"`)
	text = strings.ReplaceAll(text, `"ucx"]`, `"ucx"], "env": {"UCX_NET_DEVICES": "{ports}"}`)
	// Of a repeated key the later one counts, so these apply only where the pool has none.
	text = strings.ReplaceAll(text, `"resourceName"`, `"health": false, "deviceFiles": ["uverbs", "rdma_cm", "umad", "issm", "ucm"], "resourceName"`)
	path := filepath.Join(t.TempDir(), filepath.Base(file))
	rig.Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestStoredConfigsWithoutATypoNeedNoStepToLoad(t *testing.T) {
	files, _ := filepath.Glob("testdata/*/configs/*")
	for _, file := range files {
		if _, problems := config.Parse(file, []byte(read(t, file))); (len(problems) > 0) != strings.Contains(file, "forgiven") {
			t.Errorf("%s has the problems %v", file, problems)
		}
	}
}

// addGrants waits until kubelet has the slots that explain promises, and then allocates them.
func (n node) addGrants(a answer) {
	n.T.Helper()
	var explanation struct {
		Pools []struct {
			Resource                     string
			HealthySlots, UnhealthySlots int
		}
	}
	rig.Must(n.T, json.Unmarshal(a.Explain, &explanation))
	for _, p := range explanation.Pools {
		var devices []*v1beta1.Device
		rig.Await(n.T, "the slots of "+p.Resource, func() bool {
			state := n.Kubelet.State(p.Resource)
			devices = state.Devices
			return len(state.Healthy()) == p.HealthySlots && len(devices) == p.HealthySlots+p.UnhealthySlots
		})
		for i, d := range devices {
			if prefix, number, _ := slot.Split(d.GetID()); i+1 == len(devices) || devices[i+1].GetID() != prefix+strconv.Itoa(number+1) {
				key := p.Resource + " " + d.GetID()
				a.Slots[key] = n.allocate(p.Resource, d, a.Slots[key])
			}
		}
	}
}

func (n node) allocate(resource string, d *v1beta1.Device, g grant) grant {
	n.T.Helper()
	response, err := n.Kubelet.Allocate(resource, d.GetID())
	rig.Must(n.T, err)
	g.Healthy, g.NUMANode, g.Env, g.Annotations = d.GetHealth() == v1beta1.Healthy, -1, response.GetEnvs(), response.GetAnnotations()
	for _, numaNode := range d.GetTopology().GetNodes() {
		g.NUMANode = numaNode.GetID()
	}
	for _, file := range response.GetDevices() {
		g.Files = append(g.Files, file.GetHostPath())
	}
	// A grant with the hook has gained one name, which mounts the program. The earlier releases had all others.
	program := "k8s-rdma-shared-dp/program=" + strings.Replace(resource, "/", "_", 1)
	for _, name := range response.GetCdiDevices() {
		if name.GetName() != program {
			g.CDI = append(g.CDI, name.GetName())
		}
	}
	for key, value := range g.Annotations {
		g.Annotations[key] = strings.TrimSuffix(value, ","+program)
	}
	return g
}

// expectSameFacts compares today's JSON with a stored file, which -record writes first.
func expectSameFacts(t *testing.T, stored string, today []byte) {
	t.Helper()
	if *record != "" {
		rig.Must(t, errors.Join(os.MkdirAll(filepath.Dir(stored), 0o755), os.WriteFile(stored, today, 0o644)))
	}
	have := facts(today)
	for path, want := range facts([]byte(read(t, stored))) {
		if have[path] != want {
			t.Errorf("%s: %s is %q, and was %q", stored, path, have[path], want)
		}
	}
}

// facts flattens JSON into paths and values. A release may add fields, and may
// change the wording of reasons.
func facts(data []byte) map[string]string {
	found := map[string]string{}
	var walk func(path string, value json.RawMessage)
	walk = func(path string, value json.RawMessage) {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		switch {
		case slices.Contains([]string{"reason", "problem", "message", "warnings", "configHash"}, filepath.Base(path)):
			found[path] = "present"
		case json.Unmarshal(value, &list) == nil:
			found[path] = fmt.Sprintf("a list of %d", len(list))
			for i, element := range list {
				walk(fmt.Sprint(path, "/", i), element)
			}
		case json.Unmarshal(value, &object) == nil:
			for key, member := range object {
				walk(path+"/"+key, member)
			}
		default:
			found[path] = string(value)
		}
	}
	walk("", data)
	return found
}
