package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// checkpointOf returns a checkpoint in kubelet's form, with one container of a pod.
func checkpointOf(podUID string, answer []byte) []byte {
	encoded, _ := json.Marshal(answer)
	return fmt.Appendf(nil, `{"Data": {"PodDeviceEntries": [{"PodUID": %q, "ContainerName": "main",
		"ResourceName": "rdma/ib", "DeviceIDs": {"-1": ["0"], "1": ["2", "3"]}, "AllocResp": %s}]}}`, podUID, encoded)
}

func writeCheckpoint(t *testing.T, dir, podUID string) {
	t.Helper()
	rig.Must(t, os.WriteFile(checkpointPath(dir), checkpointOf(podUID, nil), 0o600))
}

func readCheckpoint(t *testing.T, paths Paths) Checkpoint {
	t.Helper()
	c, err := paths.ReadCheckpoint()
	rig.Must(t, err)
	return c
}

func TestCheckpointIsFoundByItsFileOrByKubeletsSocket(t *testing.T) {
	type folder struct {
		// pod is the UID of the pod in the folder's checkpoint, or empty if there is no checkpoint.
		pod       string
		hasSocket bool
	}
	for name, c := range map[string]struct {
		first, second folder
		wantFound     bool
		wantPods      []string
	}{
		"neither":                      {},
		"only a checkpoint":            {first: folder{pod: "a"}, wantFound: true, wantPods: []string{"a"}},
		"only kubelet's socket":        {first: folder{hasSocket: true}, wantFound: true},
		"a socket in the other folder": {second: folder{hasSocket: true}, wantFound: true},
		"a checkpoint in each folder": {
			first: folder{pod: "a"}, second: folder{pod: "b"},
			wantFound: true, wantPods: []string{"a", "b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			paths := newPaths(t)
			for i, f := range []folder{c.first, c.second} {
				if f.pod != "" {
					writeCheckpoint(t, paths.PluginDirs[i], f.pod)
				}
				if f.hasSocket {
					listen(t, Socket(paths.PluginDirs[i]))
				}
			}
			checkpoint := readCheckpoint(t, paths)
			var pods []string
			for _, a := range checkpoint.Allocations {
				pods = append(pods, a.PodUID)
			}
			if checkpoint.Found != c.wantFound || !slices.Equal(pods, c.wantPods) {
				t.Errorf("Found is %t, with the pods %v", checkpoint.Found, pods)
			}
		})
	}
}

func TestAllocationHasItsSlotsEvenWithoutAnAnswer(t *testing.T) {
	answer := &v1beta1.ContainerAllocateResponse{Envs: map[string]string{"A": "b"}}
	encoded, err := proto.Marshal(answer)
	rig.Must(t, err)
	for name, c := range map[string]struct {
		stored []byte
		want   *v1beta1.ContainerAllocateResponse
	}{
		"a sound answer":   {stored: encoded, want: answer},
		"a damaged answer": {stored: []byte{0xff}, want: &v1beta1.ContainerAllocateResponse{}},
	} {
		paths := newPaths(t)
		rig.Must(t, os.WriteFile(checkpointPath(paths.PluginDirs[0]), checkpointOf("a", c.stored), 0o600))
		want := []Allocation{{
			PodUID:    "a",
			Container: "main",
			Resource:  "rdma/ib",
			IDs:       map[int][]string{-1: {"0"}, 1: {"2", "3"}},
			Answer:    c.want,
		}}
		if diff := cmp.Diff(want, readCheckpoint(t, paths).Allocations, protocmp.Transform()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestDamagedCheckpointIsAnErrorThatNamesItsFolder(t *testing.T) {
	paths := newPaths(t)
	writeCheckpoint(t, paths.PluginDirs[0], "a")
	rig.Must(t, os.WriteFile(checkpointPath(paths.PluginDirs[1]), []byte("{"), 0o600))
	c, err := paths.ReadCheckpoint()
	if c.Found || !strings.Contains(fmt.Sprint(err), "checkpoint in "+paths.PluginDirs[1]) {
		t.Errorf("got %+v and %v", c, err)
	}
}

func TestCheckpointIsCurrentUntilAFileChanges(t *testing.T) {
	earlier := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		// change gets the path of the checkpoint that was read, and that in the other folder, which was absent.
		change func(present, absent string) error
		want   bool
	}{
		"no change": {change: func(_, _ string) error { return nil }, want: true},
		"a rewrite in place, of the same size": {change: func(present, _ string) error {
			return os.WriteFile(present, checkpointOf("b", nil), 0o600)
		}},
		"a new file, of the same size and time": {change: func(present, _ string) error {
			draft := present + ".new"
			return errors.Join(
				os.WriteFile(draft, checkpointOf("b", nil), 0o600),
				os.Chtimes(draft, earlier, earlier),
				os.Rename(draft, present),
			)
		}},
		"a file in the other folder": {change: os.Link},
		"a removal":                  {change: func(present, _ string) error { return os.Remove(present) }},
	} {
		t.Run(name, func(t *testing.T) {
			paths := newPaths(t)
			present, absent := checkpointPath(paths.PluginDirs[0]), checkpointPath(paths.PluginDirs[1])
			writeCheckpoint(t, paths.PluginDirs[0], "a")
			setTime(t, present, earlier)
			checkpoint := readCheckpoint(t, paths)
			rig.Must(t, c.change(present, absent))
			if got := paths.IsCurrent(checkpoint); got != c.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestCheckpointThatWasReadJustAfterItsWriteIsNeverCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paths := newPaths(t)
		writeCheckpoint(t, paths.PluginDirs[0], "a")
		setTime(t, checkpointPath(paths.PluginDirs[0]), time.Now())
		early := readCheckpoint(t, paths)
		time.Sleep(fileClockStep)
		late := readCheckpoint(t, paths)
		if paths.IsCurrent(early) || !paths.IsCurrent(late) {
			t.Errorf("the early read is current: %t, and the late one: %t", paths.IsCurrent(early), paths.IsCurrent(late))
		}
	})
}

func TestAbsentCheckpointIsCurrentOnlyIfKubeletWasFound(t *testing.T) {
	paths := newPaths(t)
	if paths.IsCurrent(readCheckpoint(t, paths)) || paths.IsCurrent(Checkpoint{}) {
		t.Error("a checkpoint that was not found is current, although kubelet's socket may come")
	}
	listen(t, Socket(paths.PluginDirs[0]))
	if !paths.IsCurrent(readCheckpoint(t, paths)) {
		t.Error("a kubelet without a checkpoint is read again")
	}
}
